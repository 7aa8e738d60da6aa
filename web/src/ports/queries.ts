import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Port = Schemas["Port"];
export type SharedPort = Schemas["SharedPort"];

const at = (id: string, port: number) => ({ params: { path: { id, port } } });
const changed = () => void refresh("ports");

/** The hub's own page that leads to a container's. */
export const openPath = (id: string, port: number) => `/open/${id}/${port}/`;

export const portsQuery = (id: string) =>
  queryOptions({
    queryKey: ["ports", id],
    queryFn: () => everyItem((query) => api.GET("/api/v1/containers/{id}/ports", { params: { path: { id }, query } })),
  });

export const sharedQuery = queryOptions({
  queryKey: ["ports"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/shared-ports", { params: { query } })),
  // Its containers' states and the projects' members change under other topics.
  refetchInterval: 15_000,
});

export const changePort = (id: string, port: number, change: Schemas["PortChange"]) =>
  api.PATCH("/api/v1/containers/{id}/ports/{port}", { ...at(id, port), body: change }).then(changed);

export const removePort = (id: string, port: number) =>
  api.DELETE("/api/v1/containers/{id}/ports/{port}", at(id, port)).then(changed);

export const askForTicket = (id: string, port: number, path: string) =>
  body(api.POST("/api/v1/containers/{id}/ports/{port}/tickets", { ...at(id, port), body: { path } }));
