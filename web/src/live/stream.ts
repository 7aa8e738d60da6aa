import { replaceEqualDeep } from "@tanstack/react-query";
import { cache, refresh } from "../api/cache";
import type { Schemas } from "../api/client";
import { token } from "../api/token";
import { createStore } from "../ui/store";

type Server = Schemas["Server"];
type Update = { servers: Server[]; changed: string[] };

const TOKEN_REFUSED = 4401;
const SILENCE_LIMIT_MS = 6000;
const RETRY_MS = 1500;
const [REST_MS_AN_ITEM, SHORTEST_REST_MS, LONGEST_REST_MS] = [5, 1000, 8000];

export const streamLost = createStore(false);
export const liveServers = createStore<ReadonlyMap<string, Server>>(new Map());
/** The rows around those in sight in the table of servers. What is equal in both stores is shared, and not redrawn. */
export const fetchedRows = createStore<ReadonlyMap<string, Server>>(new Map());

const watchers = new Set<{ id: string }>();
const changedTopics = new Set<string>();
let socket: WebSocket | undefined;
let watchTimer: number | undefined;

const watchedIds = () => new Set([...watchers].map(({ id }) => id));

function sendWatchSoon() {
  if (watchTimer) return;
  watchTimer = setTimeout(() => {
    watchTimer = undefined;
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ watch: [...watchedIds()] }));
  }, 100);
}

/** Keeps a server's row fresh in `liveServers` until the returned function is called. */
export function watch(id: string) {
  const watcher = { id };
  watchers.add(watcher);
  sendWatchSoon();
  return () => {
    watchers.delete(watcher);
    sendWatchSoon();
  };
}

/** A busy fleet changes a list all the time, and a long one is dear to the hub and to this page. */
const isResting = (topic: string) =>
  cache
    .getQueryCache()
    .findAll({ queryKey: [topic], type: "active" })
    .some(({ state: { data, dataUpdatedAt } }) => {
      const restMs = Array.isArray(data) ? Math.min(LONGEST_REST_MS, data.length * REST_MS_AN_ITEM) : 0;
      return restMs >= SHORTEST_REST_MS && Date.now() - dataUpdatedAt < restMs;
    });

function apply({ servers, changed }: Update) {
  const before = liveServers.get();
  const known = (id: string) => before.get(id) ?? fetchedRows.get().get(id);
  liveServers.set(new Map(servers.map((server) => [server.id, replaceEqualDeep(known(server.id), server)])));

  for (const topic of changed) changedTopics.add(topic);
  for (const topic of changedTopics) {
    // Restarting a slow fetch each second would never let it end, and dropping the notice would miss a change.
    if (cache.isFetching({ queryKey: [topic] }) || isResting(topic)) continue;
    changedTopics.delete(topic);
    refresh(topic);
  }
}

/** Holds the stream open, reconnecting by itself, until the returned function is called. */
export function openStream() {
  let timer: number | undefined;

  function close() {
    clearTimeout(timer);
    if (socket) socket.onopen = socket.onmessage = socket.onclose = null;
    socket?.close();
  }

  function retry() {
    close();
    streamLost.set(true);
    timer = setTimeout(connect, RETRY_MS);
  }

  // A pulled cable closes nothing, so silence counts as a loss.
  function expectUpdate() {
    clearTimeout(timer);
    timer = setTimeout(retry, SILENCE_LIMIT_MS);
  }

  function connect() {
    socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/live`);
    expectUpdate();
    socket.onopen = () => {
      socket?.send(JSON.stringify({ token: token.get() }));
      sendWatchSoon();
    };
    socket.onmessage = ({ data }) => {
      expectUpdate();
      if (streamLost.get()) cache.invalidateQueries();
      streamLost.set(false);
      apply(JSON.parse(data));
    };
    socket.onclose = ({ code }) => (code === TOKEN_REFUSED ? token.set(null) : retry());
  }

  connect();
  return () => {
    close();
    streamLost.set(false);
    liveServers.set(new Map());
  };
}
