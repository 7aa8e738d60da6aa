import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Image = Schemas["FleetImage"];
export type Copy = Schemas["ImageCopy"];
export type CatalogueImage = Schemas["CatalogueImage"];
export type Pull = Schemas["ImagePull"];
export type ServerPull = Schemas["ServerPull"];
export type Registry = Schemas["Registry"];

const PULLS_SHOWN = 60;
const at = (id: string) => ({ params: { path: { id } } });

export const fleetImagesQuery = (untagged = false) =>
  queryOptions({
    queryKey: ["images", "fleet", untagged],
    queryFn: () => everyItem((page) => api.GET("/api/v1/images", { params: { query: { ...page, untagged } } })),
    placeholderData: keepPreviousData,
  });

export const copiesQuery = (image: string) =>
  queryOptions({
    queryKey: ["images", "copies", image],
    queryFn: () => everyItem((page) => api.GET("/api/v1/images/servers", { params: { query: { ...page, image } } })),
  });

export const catalogueQuery = queryOptions({
  queryKey: ["images", "catalogue"],
  queryFn: async () => (await body(api.GET("/api/v1/images/catalogue"))).items,
});

export const pullsQuery = queryOptions({
  queryKey: ["pulls"],
  queryFn: async () =>
    (await body(api.GET("/api/v1/image-pulls", { params: { query: { limit: PULLS_SHOWN } } }))).items,
});

export const pullQuery = (id: string) =>
  queryOptions({ queryKey: ["pulls", id], queryFn: () => body(api.GET("/api/v1/image-pulls/{id}", at(id))) });

export const registriesQuery = queryOptions({
  queryKey: ["registries"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/registries", { params: { query } })),
});

export const setPin = (image: string, pinned: boolean) =>
  api.PUT("/api/v1/images/pin", { body: { image, pinned } }).then(() => refresh("images"));

export const deleteImage = (image: string, server_ids?: string[]) =>
  body(api.POST("/api/v1/images/delete", { body: { image, server_ids } }));

export const orderPull = (pull: Schemas["NewImagePull"]) =>
  api.POST("/api/v1/image-pulls", { body: pull }).then(() => void refresh("pulls"));

export const cancelPull = (id: string) =>
  api.POST("/api/v1/image-pulls/{id}/cancel", at(id)).then(() => void refresh("pulls"));

const registriesChanged = () => void refresh("registries");

export const addRegistry = (body: Schemas["NewRegistry"]) =>
  api.POST("/api/v1/registries", { body }).then(registriesChanged);

export const changeRegistry = (id: string, body: Schemas["RegistryChange"]) =>
  api.PATCH("/api/v1/registries/{id}", { ...at(id), body }).then(registriesChanged);

export const deleteRegistry = (id: string) => api.DELETE("/api/v1/registries/{id}", at(id)).then(registriesChanged);

export const testRegistry = (id: string) => body(api.POST("/api/v1/registries/{id}/test", at(id)));
