import { t } from "i18next";
import { openTunnel } from "../api/tunnel";
import { translated } from "../i18n/sentences";

export type Facts = { mode: number; size_bytes: number; modified_ns: number };
export type Entry = { name: string; facts: Facts; link: string | null; leads_to_folder: boolean };
type Reply = { error?: string; cause?: string; facts: Facts; entries?: Entry[]; more?: boolean; crc32?: number };
type Request = { type: string } & Record<string, unknown>;

const LENGTH_BYTES = 4;
/** The system's own words for these are English, and a programmer's. */
const WORDED: Partial<Record<string, "denied" | "full" | "missing" | "readOnly" | "taken">> = {
  EACCES: "denied",
  EEXIST: "taken",
  ENOENT: "missing",
  ENOSPC: "full",
  EROFS: "readOnly",
};

/** The server's disk said no. `code` is such as ENOSPC. */
export class FileError extends Error {
  constructor(
    readonly code: string,
    cause: string,
  ) {
    const word = WORDED[code];
    super(word ? t(`files.error.${word}`) : `${cause}.`);
  }
}

/** The asking end of protocol/files: each frame is a request, and the replies come in the same order. */
export class Session {
  private awaited: { resolve: (reply: Reply) => void; reject: (error: Error) => void }[] = [];
  private handles = 0;
  ended: Error | null = null;

  private constructor(private socket: WebSocket) {
    socket.onclose = () => this.close();
    socket.onmessage = ({ data }) => {
      if (typeof data === "string") return this.close(JSON.parse(data).problem?.detail);
      const head = new Uint8Array(data, LENGTH_BYTES, new DataView(data).getUint32(0));
      const reply: Reply = JSON.parse(new TextDecoder().decode(head));
      const asker = this.awaited.shift();
      if (reply.error) asker?.reject(new FileError(reply.error, reply.cause ?? reply.error));
      else asker?.resolve(reply);
    };
  }

  static open = async (ticketUrl: string) => new Session(await openTunnel(ticketUrl));

  newHandle = () => ++this.handles;

  ask(request: Request, data?: Uint8Array): Promise<Reply> {
    if (this.ended) return Promise.reject(this.ended);
    const head = new TextEncoder().encode(JSON.stringify(request));
    const frame = new Uint8Array(LENGTH_BYTES + head.length + (data?.length ?? 0));
    new DataView(frame.buffer).setUint32(0, head.length);
    frame.set(head, LENGTH_BYTES);
    if (data) frame.set(data, LENGTH_BYTES + head.length);
    this.socket.send(frame);
    return new Promise((resolve, reject) => this.awaited.push({ resolve, reject }));
  }

  /** For a request whose failure changes nothing. */
  tell = (request: Request) => this.ask(request).catch(() => null);

  close(why: string = t("files.cut")) {
    this.ended ??= new Error(translated(why));
    for (const { reject } of this.awaited.splice(0)) reject(this.ended);
    this.socket.close();
  }
}
