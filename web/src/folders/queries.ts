import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, everyItem, type Schemas } from "../api/client";

export type Folder = Schemas["Folder"];
export type NewFolder = Schemas["NewFolder"];

export const foldersQuery = queryOptions({
  queryKey: ["folders"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/folders", { params: { query } })),
});

const changed = () => void refresh("folders");
const at = (id: string) => ({ params: { path: { id } } });

export const addFolder = (body: NewFolder) => api.POST("/api/v1/folders", { body }).then(changed);

export const changeFolder = (id: string, body: NewFolder) =>
  api.PUT("/api/v1/folders/{id}", { ...at(id), body }).then(changed);

export const deleteFolder = (id: string) => api.DELETE("/api/v1/folders/{id}", at(id)).then(changed);
