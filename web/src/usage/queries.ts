import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, type Schemas } from "../api/client";
import { at, type Container } from "../containers/queries";

export type Usage = Schemas["Usage"];

export const usageQuery = ({ id, state }: Container) =>
  queryOptions({
    queryKey: ["usage", id, state],
    queryFn: () => body(api.GET("/api/v1/containers/{id}/usage", { params: at(id) })),
    refetchInterval: state === "running" && 5000,
  });

export const keepContainer = (id: string) =>
  api.POST("/api/v1/containers/{id}/keep", { params: at(id) }).then(() => refresh("containers"));
