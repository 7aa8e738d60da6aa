import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body } from "../api/client";
import { saveAnswer, saveUrl } from "../api/save";
import { at } from "../containers/queries";
import { FIRST_LINES, KEPT_CHARACTERS } from "../ui/LogView";
import type { Task } from "./queries";

/** One member's log of one attempt. */
export type Which = { attempt: number; rank: number };
export type Log = {
  text: string;
  cursor?: string;
  /** The log has more before `text`. */
  onlyEnd: boolean;
  complete: boolean;
  expired: boolean;
  leftOutBytes: number;
  /** Why the rest does not come. */
  problem: string;
};

export const logQuery = (id: string, which: Which) =>
  queryOptions<Log>({
    queryKey: ["task-log", id, which],
    refetchInterval: ({ state }) => !state.data?.complete && 1000,
    gcTime: 0,
    async queryFn({ client, queryKey }) {
      const before = client.getQueryData<Log>(queryKey);
      const { data = "", response } = await api.GET("/api/v1/tasks/{id}/logs", {
        params: {
          ...at(id),
          query: { ...which, ...(before?.cursor ? { after: before.cursor } : { tail: FIRST_LINES }) },
        },
        parseAs: "text",
      });
      const header = (name: string) => response.headers.get(`X-Log-${name}`);
      const whole = (before?.cursor ? before.text : "") + data;
      const tooLong = whole.length > KEPT_CHARACTERS;
      const behind = header("More") === "true";
      return {
        text: tooLong ? whole.slice(-KEPT_CHARACTERS).replace(/^.{0,1000}\n/, "") : whole,
        // Behind a flood of output, the next turn skips to the end, as reading it all would never catch up.
        cursor: behind ? undefined : header("Cursor") || before?.cursor,
        onlyEnd: tooLong || (before?.cursor ? before.onlyEnd : data.split("\n").length > FIRST_LINES),
        complete: !behind && header("Complete") === "true",
        expired: header("Expired") === "true",
        problem: decodeURIComponent(header("Problem") ?? ""),
        leftOutBytes: Number(header("Left-Out-Bytes")),
      };
    },
  });

export const searchQuery = (id: string, which: Which, text: string) =>
  queryOptions({
    queryKey: ["task-search", id, which, text],
    queryFn: () =>
      body(api.GET("/api/v1/tasks/{id}/logs/search", { params: { ...at(id), query: { ...which, text } } })),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

export const outputsQuery = ({ id, state }: Task, attempt?: number) =>
  queryOptions({
    queryKey: ["task-outputs", id, state, attempt],
    queryFn: () => body(api.GET("/api/v1/tasks/{id}/outputs", { params: { ...at(id), query: { attempt } } })),
    refetchInterval: ({ state }) => state.data?.state === "fetching" && 1000,
  });

export const taskLoadQuery = ({ id }: Task, rank: number) =>
  queryOptions({
    queryKey: ["load", id, rank],
    queryFn: () => body(api.GET("/api/v1/tasks/{id}/load", { params: { ...at(id), query: { rank } } })),
    refetchInterval: 5000,
  });

export function downloadLog({ id, name, servers }: Task, which: Which) {
  const answer = api.GET("/api/v1/tasks/{id}/logs", { params: { ...at(id), query: which }, parseAs: "blob" });
  return saveAnswer(answer, `${[name, which.attempt, ...(servers > 1 ? [which.rank] : [])].join("-")}.log`);
}

export const downloadOutputs = async (id: string, wanted: { attempt?: number | null; path?: string }) =>
  saveUrl((await body(api.POST("/api/v1/tasks/{id}/outputs/download", { params: at(id), body: wanted }))).url);

export const downloadSweep = async (id: string) =>
  saveUrl((await body(api.POST("/api/v1/sweeps/{id}/outputs/download", { params: at(id) }))).url);

export const deleteOutputs = (id: string) =>
  api.DELETE("/api/v1/tasks/{id}/outputs", { params: at(id) }).then(() => refresh("task-outputs"));

export const fetchOutputsAgain = (id: string) =>
  api.POST("/api/v1/tasks/{id}/outputs/fetch", { params: at(id) }).then(() => refresh("task-outputs"));
