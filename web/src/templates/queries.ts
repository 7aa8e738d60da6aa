import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, everyItem, type Schemas } from "../api/client";

export type Template = Schemas["Template"];
type NewTemplate = Schemas["NewTemplate"];

export const templatesQuery = queryOptions({
  queryKey: ["templates"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/templates", { params: { query } })),
});

const changed = () => void refresh("templates");
const at = (id: string) => ({ params: { path: { id } } });

export const addTemplate = (body: NewTemplate) => api.POST("/api/v1/templates", { body }).then(changed);

export const replaceTemplate = (id: string, body: NewTemplate) =>
  api.PUT("/api/v1/templates/{id}", { ...at(id), body }).then(changed);

export const deleteTemplate = (id: string) => api.DELETE("/api/v1/templates/{id}", at(id)).then(changed);
