import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Server = Schemas["Server"];
export type Brief = Schemas["ServerBrief"];
export type Gpu = Server["gpus"][number];
export type GpuStatistics = Schemas["GpuStatistics"];

const at = (id: string) => ({ path: { id } });

// The stream carries only the rows on screen; the totals and filters need the others too.
const OFF_SCREEN_MS = 10_000;

export const fleetQuery = queryOptions({
  queryKey: ["servers", "fleet"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/fleet", { params: { query } })),
  refetchInterval: OFF_SCREEN_MS,
  staleTime: 1000, // or the page would ask again for what `beginEarly` has just got
});

/** Megabytes for a large fleet, so take `fleetQuery` where that says enough. */
export const serversQuery = queryOptions({
  queryKey: ["servers", "all"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/servers", { params: { query } })),
  refetchInterval: OFF_SCREEN_MS,
});

export const MOST_BY_ID = 200;

export const someServersQuery = (ids: string[]) =>
  queryOptions({
    queryKey: ["servers", "some", ids],
    queryFn: () => everyItem((query) => api.GET("/api/v1/servers", { params: { query: { ...query, id: ids } } })),
    enabled: ids.length > 0,
    refetchInterval: OFF_SCREEN_MS,
    gcTime: 0,
  });

export const serverQuery = (id: string) =>
  queryOptions({
    queryKey: ["servers", id],
    queryFn: () => body(api.GET("/api/v1/servers/{id}", { params: at(id) })),
  });

export const gpusQuery = (id: string) =>
  queryOptions({
    queryKey: ["gpus", id],
    queryFn: () => body(api.GET("/api/v1/servers/{id}/gpus", { params: at(id) })),
    refetchInterval: 1000,
  });

export const imagesQuery = (id: string) =>
  queryOptions({
    queryKey: ["images", id],
    queryFn: () => everyItem((query) => api.GET("/api/v1/servers/{id}/images", { params: { ...at(id), query } })),
  });

export const prune = (id: string, request: { dry_run: boolean; only?: string[] }) =>
  body(api.POST("/api/v1/servers/{id}/images/prune", { params: at(id), body: request }));

export const createJoinToken = (uses: number) => body(api.POST("/api/v1/join-tokens", { body: { uses } }));

export async function renameServer(id: string, name: string) {
  await api.PATCH("/api/v1/servers/{id}", { params: at(id), body: { name } });
  refresh("servers");
}

export async function deleteServer(id: string) {
  await api.DELETE("/api/v1/servers/{id}", { params: at(id) });
  refresh("servers");
}
