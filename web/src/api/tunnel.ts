import { t } from "i18next";
import { translated } from "../i18n/sentences";

const CHUNK_BYTES = 256 * 1024;
const MOST_BUFFERED_BYTES = 16 * CHUNK_BYTES;
const DRAIN_MS = 20;

export type Note = { type: string; problem?: { code: string; detail: string } };

/** The gateway could not be reached at all. A browser may first need its certificate accepted at `checkUrl`. */
export class GatewayUnreachable extends Error {
  constructor(readonly checkUrl: string) {
    super(t("app.gatewayUnreachable", { host: new URL(checkUrl).host }));
  }
}

/** The socket for a ticket, once its server is ready. Binary frames are data, and text frames are notes as JSON. */
export function openTunnel(ticketUrl: string): Promise<WebSocket> {
  const socket = new WebSocket(ticketUrl.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new GatewayUnreachable(new URL("../healthz", ticketUrl).href));
    socket.onmessage = ({ data }) => {
      const { problem }: Note = JSON.parse(data);
      socket.onmessage = socket.onclose = null;
      if (problem) reject(new Error(translated(problem.detail)));
      else resolve(socket);
    };
  });
}

type Upload = { onSent: (bytes: number) => void; signal: AbortSignal; cutText: string };

/** Sends notes and data in their order, and ends once the other end has all of it. */
export async function upload(ticketUrl: string, parts: (Note | Blob)[], { onSent, signal, cutText }: Upload) {
  const socket = await openTunnel(ticketUrl);
  const verdict = new Promise<string | undefined>((resolve) => {
    socket.onclose = () => resolve(cutText);
    socket.onmessage = ({ data }) => {
      const { problem }: Note = JSON.parse(data);
      resolve(problem && translated(problem.detail));
    };
  });
  let sentBytes = 0;

  /** Whether more can be sent. A browser's socket has no event for room in its buffer. */
  async function drainTo(mostBytes: number) {
    while (socket.readyState === WebSocket.OPEN) {
      signal.throwIfAborted();
      onSent(Math.max(0, sentBytes - socket.bufferedAmount));
      if (socket.bufferedAmount <= mostBytes) return true;
      await new Promise((resume) => setTimeout(resume, DRAIN_MS));
    }
    return false;
  }

  try {
    for (const frame of framesOf(parts)) {
      if (!(await drainTo(MOST_BUFFERED_BYTES))) break;
      socket.send(frame instanceof Blob ? await frame.arrayBuffer() : JSON.stringify(frame));
      if (frame instanceof Blob) sentBytes += frame.size;
    }
    // Closing does not take back what is in the buffer, so an end that waited there could not be cancelled.
    if (await drainTo(0)) socket.send(JSON.stringify({ type: "end" }));
    const problem = await verdict;
    if (problem) throw new Error(problem);
  } finally {
    socket.close();
  }
}

function* framesOf(parts: (Note | Blob)[]) {
  for (const part of parts) {
    if (!(part instanceof Blob)) yield part;
    else for (let start = 0; start < part.size; start += CHUNK_BYTES) yield part.slice(start, start + CHUNK_BYTES);
  }
}
