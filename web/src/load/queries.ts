import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, type Schemas } from "../api/client";
import { at, type Container } from "../containers/queries";

export type LoadSeries = Schemas["LoadSeries"];

export const loadQuery = ({ id, state }: Container) =>
  queryOptions({
    queryKey: ["load", id, state],
    queryFn: () => body(api.GET("/api/v1/containers/{id}/load", { params: at(id) })),
    refetchInterval: state === "running" && 5000,
  });

export const keepContainer = (id: string) =>
  api.POST("/api/v1/containers/{id}/keep", { params: at(id) }).then(() => refresh("containers"));
