import { liveServers } from "../live/stream";
import type { Brief, Server } from "./queries";

export const freeGpuCount = (server: Server) =>
  server.status === "online" ? server.gpus.filter((gpu) => gpu.availability === "free").length : 0;

/** What the totals count, as the hub would put it in a brief. */
const counted = (server: Server): Partial<Brief> => ({
  status: server.status,
  gpu_count: server.gpus.length,
  free_gpu_count: freeGpuCount(server),
  asleep: server.power.asleep,
  missing: server.troubles.some(({ kind }) => kind === "offline"),
  has_problem: server.has_problem,
});

/** The fetched list, with the stream's fresher word on the servers on screen. */
export function useFreshest(briefs: Brief[]) {
  const live = liveServers.use();
  return briefs.map((brief) => {
    const server = live.get(brief.id);
    return server ? { ...brief, ...counted(server) } : brief;
  });
}
