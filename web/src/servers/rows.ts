import { replaceEqualDeep, useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useState } from "react";
import { liveServers, watch } from "../live/stream";
import { createStore } from "../ui/store";
import { type Brief, MOST_BY_ID, type Server, someServersQuery } from "./queries";

// A store and not state, so that an answer redraws only the rows that it changes.
const fetchedRows = createStore<ReadonlyMap<string, Server>>(new Map());

/** The freshest that is known of a server in the table, for as long as the component is on screen. */
export function useWholeRow(id: string) {
  useEffect(() => watch(id), [id]);
  const live = liveServers.use((servers) => servers.get(id));
  return fetchedRows.use((servers) => live ?? servers.get(id));
}

/** Fetches the rows around those in sight, so that they are whole when they scroll in. */
export function useWholeRowsNear() {
  const [ids, setIds] = useState<string[]>([]);
  const { data, error, errorUpdateCount, refetch } = useQuery(someServersQuery(ids));
  useEffect(() => data && fetchedRows.set(new Map(data.map((server) => [server.id, server]))), [data]);
  useEffect(() => () => fetchedRows.set(new Map()), []);
  const fetchNear = useCallback((near: Brief[]) => {
    const wanted = near.slice(0, MOST_BY_ID).map(({ id }) => id);
    setIds((before) => replaceEqualDeep(before, wanted));
  }, []);
  return { fetchNear, failure: { data: true, error, errorUpdateCount, refetch } };
}
