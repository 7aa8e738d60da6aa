import { t } from "i18next";
import { type Note, openTunnel } from "../api/tunnel";
import { textOf } from "../files/paths";
import type { Picked } from "../files/picking";
import { translated } from "../i18n/sentences";
import { handoutTicket } from "./queries";

const CHUNK_BYTES = 256 * 1024;
const MOST_BUFFERED_BYTES = 16 * CHUNK_BYTES;
const DRAIN_MS = 20;
const LITTER = [".git", ".ipynb_checkpoints", "__pycache__", ".DS_Store"];

export const withoutLitter = ({ files }: Picked) =>
  files.filter(({ path }) => !path.split("/").some((step) => LITTER.includes(step)));

/** The asking end of protocol/handouts.py. It ends once the hub has all of it. */
export async function sendHandout(
  classId: string,
  name: string,
  files: Picked["files"],
  sent: (bytes: number) => void,
) {
  const socket = await openTunnel((await handoutTicket(classId, name)).url);
  const outcome = new Promise<Note>((resolve) => {
    socket.onmessage = ({ data }) => resolve(JSON.parse(data));
    socket.onclose = () => resolve({ type: "failed", problem: { code: "cut", detail: t("classes.handouts.cut") } });
  });
  const isOpen = () => socket.readyState === WebSocket.OPEN;
  try {
    let doneBytes = 0;
    for (const { path, file } of files) {
      if (isOpen()) socket.send(JSON.stringify({ type: "file", path: textOf(path), size_bytes: file.size }));
      for (let start = 0; start < file.size && isOpen(); start += CHUNK_BYTES) {
        const chunk = await file.slice(start, start + CHUNK_BYTES).arrayBuffer();
        socket.send(chunk);
        doneBytes += chunk.byteLength;
        sent(doneBytes);
        // A browser's socket has no event for that.
        while (isOpen() && socket.bufferedAmount > MOST_BUFFERED_BYTES)
          await new Promise((go) => setTimeout(go, DRAIN_MS));
      }
    }
    if (isOpen()) socket.send(JSON.stringify({ type: "end" }));
    const { problem } = await outcome;
    if (problem) throw new Error(translated(problem.detail));
  } finally {
    socket.close();
  }
}
