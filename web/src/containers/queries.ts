import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

const fetchContainer = (id: string) => body(api.GET("/api/v1/containers/{id}", { params: at(id) }));

// Not the schemas themselves: the client drops their fields that can only be null.
export type Container = Awaited<ReturnType<typeof fetchContainer>>;
type NewContainer = Omit<Schemas["NewContainer"], "pool_id">;

export const at = (id: string) => ({ path: { id } });

export const containersQuery = queryOptions({
  queryKey: ["containers"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/containers", { params: { query } })),
});

export const containerQuery = (id: string) =>
  queryOptions({
    queryKey: ["containers", id],
    queryFn: () => fetchContainer(id),
  });

async function changed<Data>(answer: Promise<{ data?: Data }>) {
  const data = await body(answer);
  refresh("containers");
  refresh("servers");
  return data;
}

export const createContainer = (request: NewContainer) => changed(api.POST("/api/v1/containers", { body: request }));

export const startContainer = (id: string, options: Schemas["StartOptions"]) =>
  changed(api.POST("/api/v1/containers/{id}/start", { params: at(id), body: options }));

export const stopContainer = (id: string) => changed(api.POST("/api/v1/containers/{id}/stop", { params: at(id) }));

export const deleteContainer = (id: string) => changed(api.DELETE("/api/v1/containers/{id}", { params: at(id) }));

export const hasEnded = ({ state }: Container) => state === "stopped" || state === "failed";
