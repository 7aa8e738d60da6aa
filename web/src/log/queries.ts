import { queryOptions } from "@tanstack/react-query";
import { api, body, type Schemas } from "../api/client";
import { saveAnswer } from "../api/save";
import type { operations } from "../api/schema";

export type Entry = Schemas["LogEntry"];
export type Wanted = NonNullable<operations["list_log"]["parameters"]["query"]>;

export const logQuery = (query: Wanted) =>
  queryOptions({ queryKey: ["log", query], queryFn: () => body(api.GET("/api/v1/log", { params: { query } })) });

/** Not under the live topic, or each new entry would fetch it again. */
export const actionsQuery = queryOptions({
  queryKey: ["log-actions"],
  queryFn: async () => (await body(api.GET("/api/v1/log/actions"))).items,
});

export const exportLog = (wanted: Wanted, format: "csv" | "jsonl") =>
  saveAnswer(api.GET("/api/v1/log/export", { params: { query: { ...wanted, format } }, parseAs: "blob" }));
