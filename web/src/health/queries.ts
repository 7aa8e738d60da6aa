import { queryOptions } from "@tanstack/react-query";
import { cache, refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Checkup = Schemas["Checkup"];
export type Drill = Schemas["Drill"];
export type Maintenance = Schemas["Maintenance"];

export const checkupQuery = (id: string) =>
  queryOptions({
    queryKey: ["checkups", id],
    queryFn: () => body(api.GET("/api/v1/servers/{id}/checkup", { params: { path: { id } } })),
  });

export async function runChecks(id: string) {
  const checkup = await body(api.POST("/api/v1/servers/{id}/checkup", { params: { path: { id } } }));
  cache.setQueryData(checkupQuery(id).queryKey, checkup);
}

/** Of one GPU or, with no UUID, of the whole server. */
export async function setMaintenance(id: string, uuid: string | null, change: Schemas["MaintenanceChange"]) {
  await (uuid
    ? api.PUT("/api/v1/servers/{id}/gpus/{uuid}/maintenance", { params: { path: { id, uuid } }, body: change })
    : api.PUT("/api/v1/servers/{id}/maintenance", { params: { path: { id } }, body: change }));
  refresh("servers");
}

export async function forgetGpu(id: string, uuid: string) {
  await api.DELETE("/api/v1/servers/{id}/gpus/{uuid}", { params: { path: { id, uuid } } });
  refresh("servers");
}

export async function setDrill(id: string, drill: Drill, active: boolean) {
  await api.PUT("/api/v1/servers/{id}/drills", { params: { path: { id } }, body: { ...drill, active } });
  await refresh("checkups");
}

export const workQuery = (id: string, gpu_uuid?: string | null) =>
  queryOptions({
    queryKey: ["containers", "to-drain", id, gpu_uuid],
    queryFn: () =>
      everyItem((query) =>
        api.GET("/api/v1/servers/{id}/work", { params: { path: { id }, query: { ...query, gpu_uuid } } }),
      ),
  });
