import type { Terminal } from "@xterm/xterm";
import { t } from "i18next";
import { api, body } from "../api/client";
import { token } from "../api/token";
import { type Note, openTunnel } from "../api/tunnel";
import { translated } from "../i18n/sentences";
import { signedOutWhy } from "../session/signedOutWhy";

// A WebSocket reads all that comes, so a flood of output would stand between Ctrl+C and its answer.
const PAUSE_BYTES = 512 * 1024;
const RESUME_BYTES = 64 * 1024;
const FRAME_BYTES = 256 * 1024;
const LAST_WORDS_MS = 2000;

/** Runs a shell in the terminal, and gives its exit code. Any other end is thrown. `signal` hangs it up. */
export async function runShell(id: string, terminal: Terminal, signal: AbortSignal, onOpen: () => void) {
  const size = () => ({ rows: terminal.rows, columns: terminal.cols });
  const request = { params: { path: { id } }, body: { terminal: { ...size(), term: "xterm-256color" } }, signal };
  let socket: WebSocket | undefined;
  const typedAhead: Uint8Array<ArrayBuffer>[] = [];
  const tell = (note: object) => socket?.send(JSON.stringify(note));
  function send(data: Uint8Array<ArrayBuffer>) {
    if (!socket) typedAhead.push(data);
    else for (let at = 0; at < data.length; at += FRAME_BYTES) socket.send(data.subarray(at, at + FRAME_BYTES));
  }
  const askBeforeLeaving = (event: Event) => event.preventDefault();
  const listeners = [
    terminal.onData((text) => send(new TextEncoder().encode(text))),
    terminal.onBinary((text) => send(Uint8Array.from(text, (byte) => byte.charCodeAt(0)))),
    terminal.onResize(() => tell({ type: "size", ...size() })),
    // Ctrl+W deletes a word in a shell, and closes the tab in a browser.
    terminal.onKey(() => addEventListener("beforeunload", askBeforeLeaving)),
  ];
  try {
    socket = await openTunnel((await body(api.POST("/api/v1/containers/{id}/exec", request))).url);
    signal.throwIfAborted();
    tell({ type: "size", ...size() });
    typedAhead.forEach(send);
    onOpen();
    return await show(socket, terminal, signal);
  } finally {
    socket?.close();
    removeEventListener("beforeunload", askBeforeLeaving);
    for (const listener of listeners) listener.dispose();
  }
}

function show(socket: WebSocket, terminal: Terminal, signal: AbortSignal) {
  let waitingBytes = 0;
  let paused = false;
  function count(bytes: number) {
    waitingBytes += bytes;
    if (paused ? waitingBytes > RESUME_BYTES : waitingBytes < PAUSE_BYTES) return;
    paused = !paused;
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type: "flow", paused }));
  }
  return new Promise<number>((resolve, reject) => {
    // The page can be signed out a moment before the reason comes.
    signal.onabort = () => setTimeout(reject, token.get() ? 0 : LAST_WORDS_MS, signal.reason);
    socket.onclose = () => reject(new Error(t("terminal.cut")));
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) => {
      if (typeof data === "string") {
        const { problem, code = 0 }: Note & { code?: number } = JSON.parse(data);
        if (problem?.code === "user-disabled") signedOutWhy.set(new Error(translated(problem.detail)));
        if (problem) reject(new Error(translated(problem.detail)));
        else resolve(code);
      } else if (!signal.aborted) {
        count(data.byteLength);
        terminal.write(new Uint8Array(data), () => count(-data.byteLength));
      }
    };
  });
}
