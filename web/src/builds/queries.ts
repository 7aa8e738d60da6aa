import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";
import { KEPT_CHARACTERS } from "../ui/LogView";

export type OwnImage = Schemas["OwnImageView"];
export type ListedOwnImage = Schemas["ListedOwnImage"];
export type Visibility = OwnImage["visibility"];
type Building = Pick<Schemas["Building"], "name" | "dockerfile" | "use_cache">;

const at = (id: string) => ({ path: { id } });

export const ownImagesQuery = queryOptions({
  queryKey: ["images", "own"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/own-images", { params: { query } })),
});

export const buildLogQuery = ({ id, started_at }: OwnImage) =>
  queryOptions({
    queryKey: ["build-log", id, started_at],
    gcTime: 0,
    async queryFn({ client, queryKey }): Promise<Schemas["BuildLog"]> {
      const { text = "", cursor = 0 } = client.getQueryData<Schemas["BuildLog"]>(queryKey) ?? {};
      const params = { ...at(id), query: { after: cursor } };
      const news = await body(api.GET("/api/v1/own-images/{id}/logs", { params }));
      return { ...news, text: (text + news.text).slice(-KEPT_CHARACTERS) };
    },
    refetchInterval: ({ state }) => (!state.data || state.data.state === "working" ? 700 : false),
  });

export const fetchSource = (id: string) => body(api.GET("/api/v1/own-images/{id}/source", { params: at(id) }));

async function changed<Data>(answer: Promise<{ data?: Data }>) {
  const data = await body(answer);
  refresh("images");
  return data;
}

export const saveContainer = (id: string, name: string) =>
  changed(api.POST("/api/v1/containers/{id}/save", { params: at(id), body: { name } }));

export const buildImage = (building: Building) =>
  changed(api.POST("/api/v1/own-images", { body: { ...building, args: {} } }));

export const cancelBuild = (id: string) => changed(api.POST("/api/v1/own-images/{id}/cancel", { params: at(id) }));

export const shareImage = (id: string, sharing: Schemas["Sharing"]) =>
  changed(api.PATCH("/api/v1/own-images/{id}", { params: at(id), body: sharing }));

export const deleteOwnImage = (id: string) => changed(api.DELETE("/api/v1/own-images/{id}", { params: at(id) }));
