import { queryOptions } from "@tanstack/react-query";
import { useParams } from "react-router";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";
import { saveUrl } from "../api/save";

export type Class = Schemas["Class"];
export type Lesson = Schemas["Lesson"];
export type Student = Schemas["Student"];
export type Notebook = Schemas["Notebook"];
export type Handout = Schemas["Handout"];
export type Collection = Schemas["Collection"];

export const CLASSES_PATH = "/containers/classes";
const LIVE_MS = 2000;
const CALM_MS = 15_000;

const at = (id: string) => ({ params: { path: { id } } });
const paged = <Query>(id: string, query: Query) => ({ params: { path: { id }, query } });
const changed = () => void refresh("classes");

export const useClassId = () => useParams().id ?? "";
export const isComing = ({ state }: Notebook) => ["queued", "starting", "stopping"].includes(state);

// Notebooks, bookings and the clock change under other topics, so these also poll.
export const classesQuery = queryOptions({
  queryKey: ["classes"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/classes", { params: { query } })),
  refetchInterval: ({ state: { data = [] } }) =>
    data.length > 0 && (data.some(({ notebook }) => notebook && isComing(notebook)) ? LIVE_MS : CALM_MS),
});

export const classQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id],
    queryFn: () => body(api.GET("/api/v1/classes/{id}", at(id))),
    refetchInterval: CALM_MS,
  });

export const readinessQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id, "readiness"],
    queryFn: () => body(api.GET("/api/v1/classes/{id}/readiness", at(id))),
    refetchInterval: 4 * CALM_MS,
  });

export const studentsOf = (id: string) =>
  everyItem((query) => api.GET("/api/v1/classes/{id}/students", paged(id, query)));

export const studentsQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id, "students"],
    queryFn: () => studentsOf(id),
    refetchInterval: LIVE_MS,
  });

export const lessonsQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id, "lessons"],
    queryFn: () => everyItem((query) => api.GET("/api/v1/classes/{id}/lessons", paged(id, query))),
  });

export const handoutsQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id, "handouts"],
    queryFn: () => everyItem((query) => api.GET("/api/v1/classes/{id}/handouts", paged(id, query))),
  });

export const collectionsQuery = (id: string) =>
  queryOptions({
    queryKey: ["classes", id, "collections"],
    queryFn: () => everyItem((query) => api.GET("/api/v1/classes/{id}/collections", paged(id, query))),
  });

export const addClass = (made: Schemas["NewClass"]) => body(api.POST("/api/v1/classes", { body: made }));

export const changeClass = (id: string, body: Schemas["ClassChange"]) =>
  api.PATCH("/api/v1/classes/{id}", { ...at(id), body }).then(changed);

export const deleteClass = (id: string) => api.DELETE("/api/v1/classes/{id}", at(id));

export const removeStudent = (projectId: string, members: string[]) =>
  api.PATCH("/api/v1/projects/{id}", { ...at(projectId), body: { members } }).then(changed);

export const addLesson = (id: string, body: Schemas["NewLesson"]) =>
  api.POST("/api/v1/classes/{id}/lessons", { ...at(id), body }).then(changed);

export const skipLesson = (id: string, lesson_id: string, skipped: boolean) =>
  api
    .PATCH("/api/v1/classes/{id}/lessons/{lesson_id}", { params: { path: { id, lesson_id } }, body: { skipped } })
    .then(changed);

export const removeLesson = (id: string, lesson_id: string) =>
  api.DELETE("/api/v1/classes/{id}/lessons/{lesson_id}", { params: { path: { id, lesson_id } } }).then(changed);

export const startOwn = (id: string) => api.POST("/api/v1/classes/{id}/start", at(id)).then(() => refresh("classes"));

export const restart = (id: string, body: Schemas["Restart"]) =>
  api.POST("/api/v1/classes/{id}/restart", { ...at(id), body }).then(changed);

export const extend = (id: string, body: Schemas["Extension"]) =>
  api.POST("/api/v1/classes/{id}/extend", { ...at(id), body }).then(changed);

export const stop = (id: string, body: Schemas["Whom"]) =>
  api.POST("/api/v1/classes/{id}/stop", { ...at(id), body }).then(changed);

export const handoutTicket = (id: string, name: string) =>
  body(api.POST("/api/v1/classes/{id}/handouts", { ...at(id), body: { name } }));

export const withdrawHandout = (id: string, handout_id: string) =>
  api.DELETE("/api/v1/classes/{id}/handouts/{handout_id}", { params: { path: { id, handout_id } } }).then(changed);

export const collect = (id: string, made: Schemas["NewCollection"]) =>
  body(api.POST("/api/v1/classes/{id}/collections", { ...at(id), body: made })).finally(changed);

export const deleteCollection = (id: string, collection_id: string) =>
  api
    .DELETE("/api/v1/classes/{id}/collections/{collection_id}", { params: { path: { id, collection_id } } })
    .then(changed);

export async function downloadCollection(id: string, collection_id: string) {
  const asked = { params: { path: { id, collection_id } } };
  saveUrl((await body(api.POST("/api/v1/classes/{id}/collections/{collection_id}/download", asked))).url);
}
