import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Alert = Schemas["Alert"];
export type Summary = Schemas["AlertSummary"];
export type Channel = Schemas["AlertChannel"];
export type NewChannel = Schemas["NewAlertChannel"];

export const KINDS: Alert["kind"][] = [
  "offline",
  "gpu-fault",
  "heat",
  "disk",
  "driver-mismatch",
  "check",
  "backup",
  "restore",
  "pool",
  "standby",
];

export const summaryQuery = queryOptions({
  queryKey: ["alerts"],
  queryFn: () => body(api.GET("/api/v1/alerts/summary")),
});

export const channelsQuery = queryOptions({
  queryKey: ["alert-channels"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/alert-channels", { params: { query } })),
});

const refreshChannels = () => void refresh("alert-channels");
const at = (id: string) => ({ params: { path: { id } } });

export const addChannel = (channel: NewChannel) =>
  api.POST("/api/v1/alert-channels", { body: channel }).then(refreshChannels);

export const changeChannel = (id: string, { name, url, kinds }: NewChannel) =>
  api
    .PATCH("/api/v1/alert-channels/{id}", { ...at(id), body: { name, kinds, url: url || null } })
    .then(refreshChannels);

export const deleteChannel = (id: string) => api.DELETE("/api/v1/alert-channels/{id}", at(id)).then(refreshChannels);

export const testChannel = (id: string) =>
  api.POST("/api/v1/alert-channels/{id}/test", at(id)).finally(refreshChannels);
