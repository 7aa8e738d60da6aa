import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Home = Schemas["Home"];

const at = (id: string) => ({ params: { path: { id } } });
const changed = () => void refresh("homes");

export const homesQuery = queryOptions({
  queryKey: ["homes"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/homes", { params: { query } })),
});

/** By its owner's id or username. */
export const homeQuery = (owner: string) =>
  queryOptions({ queryKey: ["homes", owner], queryFn: () => body(api.GET("/api/v1/homes/{id}", at(owner))) });

export const measureHome = (owner: string) => api.POST("/api/v1/homes/{id}/measure", at(owner)).then(changed);

export const moveHome = (owner: string, server_id: string) =>
  api.POST("/api/v1/homes/{id}/move", { ...at(owner), body: { server_id } }).then(changed);

export const cancelMove = (owner: string) => api.POST("/api/v1/homes/{id}/move/cancel", at(owner)).then(changed);

export const acceptHome = (owner: string, server_id: string) =>
  api.POST("/api/v1/homes/{id}/accept", { ...at(owner), body: { server_id } }).then(changed);

export const giveUpHome = (owner: string) => api.DELETE("/api/v1/homes/{id}", at(owner)).then(changed);

export const holdsNothing = ({ place, container_bytes, unrecorded_on }: Home) =>
  place === "none" && !container_bytes && unrecorded_on.length === 0;

export const isMoving = ({ move }: Home) => move?.state === "waiting" || move?.state === "copying";
