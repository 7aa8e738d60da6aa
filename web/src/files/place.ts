import { api, body } from "../api/client";
import { token } from "../api/token";
import { Session } from "./session";

// While a session is open, the home cannot be moved.
const KEPT_MS = { home: 2000, container: 30_000 };

/** A container's id, or null for the home. */
export type Place = string | null;

type Shared = { session: Promise<Session>; users: number; closing?: number };
const open = new Map<Place, Shared>();

export async function ticketFor(place: Place, wanted: { writing: boolean; download?: string }) {
  const answer =
    place === null
      ? api.POST("/api/v1/me/home/files", { body: wanted })
      : api.POST("/api/v1/containers/{id}/files", { params: { path: { id: place } }, body: wanted });
  return (await body(answer)).url;
}

/** A session of the caller's own, to close. */
export const connect = async (place: Place, writing: boolean) => Session.open(await ticketFor(place, { writing }));

function close(place: Place, shared: Shared) {
  if (open.get(place) === shared) open.delete(place);
  shared.session.then((session) => session.close()).catch(() => null);
}

token.subscribe(() => {
  for (const [place, shared] of open) close(place, shared);
});

/** Work in a session that is kept a moment for the next click. */
export async function within<Result>(place: Place, work: (session: Session) => Promise<Result>, writing = false) {
  const kept = open.get(place);
  const alive = kept && (await kept.session.catch(() => null))?.ended === null;
  const shared: Shared = alive ? kept : { session: connect(place, writing), users: 0 };
  open.set(place, shared);
  clearTimeout(shared.closing);
  shared.users += 1;
  try {
    return await work(await shared.session);
  } finally {
    shared.users -= 1;
    if (shared.users === 0) {
      shared.closing = window.setTimeout(() => close(place, shared), KEPT_MS[place === null ? "home" : "container"]);
    }
  }
}
