import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { api, body, type Schemas } from "../api/client";
import { saveAnswer } from "../api/save";
import type { operations } from "../api/schema";

export type Report = Schemas["UsageReport"];
export type Figures = Schemas["UsageFigures"];
export type Row = Schemas["UsageRow"];
export type Wanted = NonNullable<operations["get_usage_report"]["parameters"]["query"]>;

export const reportQuery = (query: Wanted) =>
  queryOptions({
    queryKey: ["usage-report", query],
    queryFn: () => body(api.GET("/api/v1/usage", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: 60_000,
  });

export const exportReport = (wanted: Wanted, daily: boolean) =>
  saveAnswer(api.GET("/api/v1/usage/export", { params: { query: { ...wanted, daily } }, parseAs: "blob" }));
