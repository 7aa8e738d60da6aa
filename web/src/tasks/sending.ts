import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { t } from "i18next";
import { createTarPacker } from "modern-tar";
import { api, body } from "../api/client";
import { upload } from "../api/tunnel";
import type { Folder } from "./folder";

const MODE = 0o755; // a browser cannot tell which files may be run

/** The same files always give the same tar, so the hub is sent them only once. */
async function pack({ name, files }: Folder, signal: AbortSignal) {
  const { readable, controller } = createTarPacker();
  const digest = sha256.create(); // browsers keep their own from a page that came over plain HTTP
  const digesting = new TransformStream({
    transform(chunk, out) {
      digest.update(chunk);
      out.enqueue(chunk);
    },
  });

  async function fill() {
    const folders = new Set<string>();
    for (const { path, file } of files) {
      for (const { index } of path.matchAll(/\//g)) {
        const folder = path.slice(0, index + 1);
        if (folders.has(folder)) continue;
        folders.add(folder);
        await controller.add({ name: folder, type: "directory", size: 0, mode: MODE, mtime: new Date(0) }).close();
      }
      const member = controller.add({ name: path, size: file.size, mode: MODE, mtime: new Date(file.lastModified) });
      await file.stream().pipeTo(member, { signal });
    }
    controller.finalize();
  }

  try {
    const [tar] = await Promise.all([new Response(readable.pipeThrough(digesting)).blob(), fill()]);
    return { tar, id: bytesToHex(digest.digest()) };
  } catch (cause) {
    throw new Error(t("tasks.folder.changed", { name }), { cause });
  }
}

/** Gives a task's `code_id`. */
export async function sendFolder(folder: Folder, onProgress: (part: number) => void, signal: AbortSignal) {
  const { tar, id } = await pack(folder, signal);
  const { upload_url } = await body(api.POST("/api/v1/code", { body: { id, size_bytes: tar.size } }));
  const onSent = (bytes: number) => onProgress(bytes / tar.size);
  if (upload_url) await upload(upload_url, [tar], { onSent, signal, cutText: t("files.cut") });
  signal.throwIfAborted();
  return id;
}
