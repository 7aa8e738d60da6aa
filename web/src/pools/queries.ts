import { queryOptions, useQuery } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Pool = Schemas["Pool"];
export type PoolSettings = NonNullable<Pool["settings"]>;

const AGENTS = "agents";
const at = (id: string) => ({ path: { id } });

/** For a pool's id as a server, a container or a task has it. */
export const isCluster = (poolId: string | null | undefined) => !!poolId && poolId !== AGENTS;

export const poolsQuery = queryOptions({
  queryKey: ["pools"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/pools", { params: { query } })),
  refetchInterval: 10_000, // the topic says nothing of GPUs that come free
});

/** Those that have servers or are a cluster. Empty without a cluster, as there is then nothing to tell apart. */
export function usePools() {
  const pools = useQuery(poolsQuery).data ?? [];
  return pools.some(({ id }) => isCluster(id))
    ? pools.filter(({ id, server_count }) => isCluster(id) || server_count)
    : [];
}

export const rightsQuery = (namespace: string) =>
  queryOptions({
    queryKey: ["pool-manifest", namespace],
    queryFn: () => body(api.GET("/api/v1/pool-manifest", { params: { query: { namespace } } })),
  });

export const watcherQuery = (id: string, image: string) =>
  queryOptions({
    queryKey: ["watcher-manifest", id, image],
    queryFn: () => body(api.GET("/api/v1/pools/{id}/watcher-manifest", { params: { ...at(id), query: { image } } })),
  });

function refreshAll() {
  refresh("pools");
  refresh("servers");
}

export const addPool = (pool: Schemas["NewPool"]) => api.POST("/api/v1/pools", { body: pool }).then(refreshAll);

export const changePool = (id: string, change: Schemas["PoolChange"]) =>
  api.PATCH("/api/v1/pools/{id}", { params: at(id), body: change }).then(refreshAll);

export const deletePool = (id: string, force: boolean) =>
  api.DELETE("/api/v1/pools/{id}", { params: { ...at(id), query: { force } } }).then(refreshAll);
