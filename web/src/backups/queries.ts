import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Backup = Schemas["Backup"];
export type BackupStatus = Schemas["BackupStatus"];
export type LaggingAgent = Schemas["LaggingAgent"];

export const backupsQuery = queryOptions({
  queryKey: ["backups", "files"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/backups", { params: { query } })),
});

export const statusQuery = queryOptions({
  queryKey: ["backups", "status"],
  queryFn: () => body(api.GET("/api/v1/backups/status")),
});

export const restoreQuery = queryOptions({
  queryKey: ["restore"],
  queryFn: () => body(api.GET("/api/v1/restore")),
  // It changes only by a restore, which the stream does not outlast, and while the hub holds work back.
  refetchInterval: ({ state }) => (state.data?.holding ? 5000 : false),
});

/** Not under the topic `servers`, which changes all the time in a large fleet. */
export const laggingQuery = queryOptions({
  queryKey: ["lagging-agents"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/lagging-agents", { params: { query } })),
  refetchInterval: ({ state }) => (state.data?.length ? 10_000 : false),
});

export const backUpNow = () => api.POST("/api/v1/backups").then(() => void refresh("backups"));

export const releaseWork = () => api.POST("/api/v1/restore/release").then(() => void refresh("restore"));
