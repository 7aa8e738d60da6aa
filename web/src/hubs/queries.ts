import { queryOptions } from "@tanstack/react-query";
import { api, body, type Schemas } from "../api/client";

export type Hubs = Schemas["Hubs"];
export type Hub = Hubs["items"][number];

export const hubsQuery = queryOptions({ queryKey: ["hubs"], queryFn: () => body(api.GET("/api/v1/hubs")) });
