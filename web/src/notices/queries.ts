import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { ApiError, api, body } from "../api/client";

/** Older ones come into view as these are dismissed. */
const MOST_SHOWN = 20;

export const noticesQuery = queryOptions({
  queryKey: ["notices"],
  queryFn: async () => (await body(api.GET("/api/v1/notices", { params: { query: { limit: MOST_SHOWN } } }))).items,
});

async function dismissNotice(id: number) {
  try {
    await api.DELETE("/api/v1/notices/{id}", { params: { path: { id } } });
  } catch (error) {
    // Another tab may have dismissed it, or the hub withdrawn it.
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  }
}

export async function dismissNotices(ids: number[]) {
  await Promise.all(ids.map(dismissNotice));
  await refresh("notices");
}
