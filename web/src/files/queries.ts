import { queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { ApiError } from "../api/client";
import { saveUrl } from "../api/save";
import { join, type Path, textOf } from "./paths";
import { type Place, ticketFor, within } from "./place";
import type { Entry, Session } from "./session";

export const MAX_ROWS = 100_000;
const [KIND_BITS, FOLDER, FILE] = [0o170000, 0o040000, 0o100000];

export type Row = {
  name: Path;
  path: Path;
  text: string;
  /** Of a link, that of what it leads to. */
  isFolder: boolean;
  sizeBytes: number | null;
  modifiedMs: number;
  link: string | null;
};
export type Folder = { rows: Row[]; whole: boolean };

function rowOf(folder: Path, { name, facts, link, leads_to_folder }: Entry): Row {
  return {
    name: atob(name),
    path: join(folder, atob(name)),
    text: textOf(atob(name)),
    isFolder: leads_to_folder || (facts.mode & KIND_BITS) === FOLDER,
    sizeBytes: (facts.mode & KIND_BITS) === FILE ? facts.size_bytes : null,
    modifiedMs: facts.modified_ns / 1e6,
    link: link === null ? null : textOf(atob(link)),
  };
}

async function read(session: Session, folder: Path): Promise<Folder> {
  const handle = session.newHandle();
  await session.ask({ type: "OpenFolder", handle, path: btoa(folder || ".") });
  try {
    const rows: Row[] = [];
    while (rows.length < MAX_ROWS) {
      const { entries = [], more } = await session.ask({ type: "ReadFolder", handle });
      rows.push(...entries.map((entry) => rowOf(folder, entry)));
      if (!more) return { rows, whole: true };
    }
    return { rows, whole: false };
  } finally {
    session.tell({ type: "Close", handle });
  }
}

export const folderQuery = (place: Place, folder: Path) =>
  queryOptions({
    queryKey: ["files", place, folder],
    retry: false,
    queryFn: () =>
      within(place, (session) => read(session, folder)).catch((error): Folder => {
        if (error instanceof ApiError && error.code === "no-home-yet") return { rows: [], whole: true };
        throw error;
      }),
  });

async function change(place: Place, request: Parameters<Session["ask"]>[0]) {
  try {
    await within(place, (session) => session.ask(request), true);
  } finally {
    await refresh("files");
  }
}

export const makeFolder = (place: Place, path: Path) => change(place, { type: "MakeFolder", path: btoa(path) });

export const rename = (place: Place, path: Path, newPath: Path) =>
  change(place, { type: "Rename", path: btoa(path), new_path: btoa(newPath) });

export const remove = (place: Place, path: Path) =>
  change(place, { type: "Remove", path: btoa(path), recursive: true });

/** It is opened here first, since a download that fails would replace the page with its error. */
export async function download(place: Place, { path, isFolder }: Row) {
  await within(place, async (session) => {
    const handle = session.newHandle();
    await session.ask({ type: isFolder ? "OpenFolder" : "Open", handle, path: btoa(path) });
    session.tell({ type: "Close", handle });
  });
  saveUrl(await ticketFor(place, { writing: false, download: btoa(path) }));
}
