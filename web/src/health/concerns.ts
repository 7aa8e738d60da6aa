import type { Gpu, Server } from "../servers/queries";

/** Something that is wrong, and what to do about it. */
export type Concern = {
  key: string;
  tone: "bad" | "warning";
  cause: string;
  cure?: string | null;
  command?: string | null;
};

/** Those of the server as a whole. Being offline is left to its status. */
export function serverConcerns({ troubles, problems }: Server): Concern[] {
  const own = troubles.filter(({ gpu_ordinal, kind }) => !gpu_ordinal && kind !== "offline");
  // What a server lacks becomes a trouble, with a cure, as soon as the doctor has looked.
  if (own.length > 0) return own.map((trouble) => ({ ...trouble, tone: "bad" }));
  return problems.map(({ code, detail }) => ({ key: code, tone: "warning", cause: detail }));
}

/** For the Health tab, whose checks give the server's own troubles in full. */
export const withoutFindings = (server: Server): Server =>
  serverConcerns(server).some(({ tone }) => tone === "bad")
    ? { ...server, problems: [], troubles: server.troubles.filter(({ gpu_ordinal }) => gpu_ordinal) }
    : server;

/** Its fault and its heat. A broken driver is the server's one trouble, and is not repeated for each GPU. */
const gpuTroubles = ({ troubles }: Server, { ordinal }: Gpu): Concern[] =>
  troubles
    .filter(({ gpu_ordinal }) => gpu_ordinal === ordinal)
    .map((trouble) => ({ ...trouble, tone: trouble.kind === "heat" ? "warning" : "bad" }));

const gpuWarnings = ({ warnings }: Gpu): Concern[] =>
  warnings.map((warning) => ({ ...warning, key: warning.code, tone: "warning" }));

export const gpuConcerns = (server: Server, gpu: Gpu) => [...gpuTroubles(server, gpu), ...gpuWarnings(gpu)];
