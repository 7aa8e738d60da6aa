import { replaceEqualDeep, useQuery } from "@tanstack/react-query";
import { useCallback, useEffect, useRef, useState } from "react";
import { fetchedRows, liveServers, watch } from "../live/stream";
import { type Brief, MOST_BY_ID, type Server, someServersQuery } from "./queries";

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
  const storedIds = useRef(ids);
  useEffect(() => {
    if (!data) return;
    const [before, scrolled] = [fetchedRows.get(), storedIds.current !== ids];
    storedIds.current = ids;
    // Scrolling only adds rows. New figures would redraw those in sight, which the stream does each second anyway.
    const kept = (row: Server) => (scrolled && before.get(row.id)) || replaceEqualDeep(before.get(row.id), row);
    fetchedRows.set(new Map(data.map((row) => [row.id, kept(row)])));
  }, [data, ids]);
  useEffect(() => () => fetchedRows.set(new Map()), []);
  const fetchNear = useCallback((near: Brief[]) => {
    const wanted = near.slice(0, MOST_BY_ID).map(({ id }) => id);
    setIds((before) => replaceEqualDeep(before, wanted));
  }, []);
  return { fetchNear, failure: { data: true, error, errorUpdateCount, refetch } };
}
