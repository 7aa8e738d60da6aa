import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { api, body, type Schemas } from "../api/client";
import type { paths } from "../api/schema";

export type Queue = Schemas["Queue"];
export type Span = Schemas["Span"];
export type Offer = Schemas["Offer"];
export type Draft = Schemas["Draft"];
export type Kind = Span["kind"];
type Wanted = paths["/api/v1/queue"]["get"]["parameters"]["query"];

export const queueQuery = (query: Wanted) =>
  queryOptions({
    queryKey: ["queue", query],
    queryFn: () => body(api.GET("/api/v1/queue", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: 15_000, // time passes with no change to tell of
  });

/** Not under a live topic, since each answer costs the hub several passes over the queue. */
export const previewQuery = (kind: Kind, draftJson: string) =>
  queryOptions({
    queryKey: ["preview", kind, draftJson],
    queryFn: () =>
      body(api.POST("/api/v1/queue/preview", { params: { query: { kind } }, body: JSON.parse(draftJson) })),
    enabled: draftJson !== "",
    placeholderData: keepPreviousData,
    refetchInterval: 10_000,
    gcTime: 0,
  });

export const pageOf = ({ kind, id }: Pick<Span, "kind" | "id">) => `/${kind}s/${id}`;
