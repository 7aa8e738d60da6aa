import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, everyItem, type Schemas } from "../api/client";

export type Project = Schemas["Project"];
export type NewProject = Schemas["NewProject"];

export const projectsQuery = queryOptions({
  queryKey: ["projects"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/projects", { params: { query } })),
});

const changed = () => void refresh("projects");
const at = (id: string) => ({ params: { path: { id } } });

export const addProject = (body: NewProject) => api.POST("/api/v1/projects", { body }).then(changed);

export const changeProject = (id: string, body: NewProject) =>
  api.PATCH("/api/v1/projects/{id}", { ...at(id), body }).then(changed);

export const deleteProject = (id: string) => api.DELETE("/api/v1/projects/{id}", at(id)).then(changed);
