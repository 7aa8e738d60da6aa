import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";
import type { paths } from "../api/schema";
import { at } from "../containers/queries";

const fetchTask = (id: string) => body(api.GET("/api/v1/tasks/{id}", { params: at(id) }));

// Not the schema itself: the client drops its fields that can only be null.
export type Task = Awaited<ReturnType<typeof fetchTask>>;
export type Run = Schemas["Run"];
export type Sweep = Schemas["Sweep"];
export type Schedule = Schemas["Schedule"];
export type New<Name extends keyof Schemas> = Omit<Schemas[Name], "pool_id">;
export type Wanted = paths["/api/v1/tasks"]["get"]["parameters"]["query"];

const PER_PAGE = 50;

export const hasEnded = ({ state }: Task) => state === "succeeded" || state === "failed" || state === "cancelled";

// An estimate moves with other people's work, which is no change to the task.
const ESTIMATE_MS = 15_000;

export const tasksQuery = (query: Wanted) =>
  queryOptions({
    queryKey: ["tasks", "list", query],
    queryFn: () => body(api.GET("/api/v1/tasks", { params: { query: { limit: PER_PAGE, ...query } } })),
    placeholderData: keepPreviousData,
    refetchInterval: ESTIMATE_MS,
  });

export const taskQuery = (id: string) =>
  queryOptions({
    queryKey: ["tasks", "task", id],
    queryFn: () => fetchTask(id),
    refetchInterval: ({ state }) => state.data?.state === "queued" && ESTIMATE_MS,
  });

export const sweepsQuery = (cursor?: string) =>
  queryOptions({
    queryKey: ["tasks", "sweeps", cursor],
    queryFn: () => body(api.GET("/api/v1/sweeps", { params: { query: { limit: PER_PAGE, cursor } } })),
  });

export const sweepQuery = (id: string) =>
  queryOptions({
    queryKey: ["tasks", "sweep", id],
    queryFn: () => body(api.GET("/api/v1/sweeps/{id}", { params: at(id) })),
  });

export const schedulesQuery = queryOptions({
  queryKey: ["tasks", "schedules"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/schedules", { params: { query } })),
});

async function changed<Data>(answer: Promise<{ data?: Data }>) {
  const data = await body(answer);
  refresh("tasks");
  return data;
}

export const submitTask = (task: New<"NewTask">) => changed(api.POST("/api/v1/tasks", { body: task }));
export const cancelTask = (id: string) => changed(api.POST("/api/v1/tasks/{id}/cancel", { params: at(id) }));
export const runAgain = (id: string) => changed(api.POST("/api/v1/tasks/{id}/again", { params: at(id) }));

export const submitSweep = (sweep: New<"NewSweep">) => changed(api.POST("/api/v1/sweeps", { body: sweep }));
export const cancelSweep = (id: string) => changed(api.POST("/api/v1/sweeps/{id}/cancel", { params: at(id) }));
export const retrySweep = (id: string) => changed(api.POST("/api/v1/sweeps/{id}/retry", { params: at(id) }));

export const addSchedule = (schedule: New<"NewSchedule">) => changed(api.POST("/api/v1/schedules", { body: schedule }));
export const pauseSchedule = (id: string, paused: boolean) =>
  changed(api.PATCH("/api/v1/schedules/{id}", { params: at(id), body: { paused } }));
export const deleteSchedule = (id: string) => changed(api.DELETE("/api/v1/schedules/{id}", { params: at(id) }));
