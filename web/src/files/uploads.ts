import { t } from "i18next";
import { refresh } from "../api/cache";
import { ApiError } from "../api/client";
import { token } from "../api/token";
import { createStore } from "../ui/store";
import { join, type Path, textOf } from "./paths";
import type { Picked } from "./picking";
import { connect, type Place } from "./place";
import { sendFile } from "./sending";
import { FileError, type Session } from "./session";

const AT_ONCE = 8;
const RETRY_PAUSES_S = [0.5, 2, 4, 8, 16, 30];
const REDRAW_MS = 200;

/** They go on while the user looks at other pages. */
export const uploads = createStore<Upload[]>([]);
const redraw = () => uploads.set([...uploads.get()]);

addEventListener("beforeunload", (event) => {
  if (uploads.get().some(({ state }) => state !== "failed")) event.preventDefault();
});
token.subscribe(() => {
  for (const upload of uploads.get()) upload.cancel();
});

/** Trying again would not help. */
class Hopeless extends Error {}

function named(path: Path, error: unknown) {
  const lasting = error instanceof FileError ? error.code !== "EBUSY" : error instanceof DOMException;
  return lasting
    ? new Hopeless(t("files.upload.failed", { name: textOf(path), why: (error as Error).message }))
    : error;
}

export class Upload {
  private static count = 0;
  readonly id = ++Upload.count;
  readonly totalBytes: number;
  readonly totalFiles: number;
  doneBytes = 0;
  doneFiles = 0;
  state: "sending" | "waiting" | "failed" = "sending";
  why = "";
  private readonly cancelled = new AbortController();

  constructor(
    readonly place: Place,
    private readonly folder: Path,
    private readonly left: Picked,
    readonly title: string,
  ) {
    this.totalBytes = left.files.reduce((sum, { file }) => sum + file.size, 0);
    this.totalFiles = left.files.length;
  }

  async start() {
    uploads.set([...new Set([...uploads.get(), this])]);
    const drawing = setInterval(redraw, REDRAW_MS);
    let [failures, furthest, began] = [0, 0, false];
    this.state = "sending";
    while (!this.cancelled.signal.aborted) {
      let session: Session | undefined;
      try {
        session = await connect(this.place, true);
        [this.state, began] = ["sending", true];
        await this.send(session, () => {
          if (this.doneBytes > furthest) [failures, furthest] = [0, this.doneBytes];
        });
        this.cancel();
      } catch (error) {
        const pauseS = RETRY_PAUSES_S[failures++];
        const refused = error instanceof ApiError && error.status < 500 && error.code !== "server-offline";
        this.why = (error as Error).message;
        this.state = !began || refused || error instanceof Hopeless || !pauseS ? "failed" : "waiting";
        if (this.state === "failed") break;
        await new Promise((resolve) => setTimeout(resolve, 1000 * (pauseS ?? 0)));
      } finally {
        session?.close();
      }
    }
    clearInterval(drawing);
    redraw();
    refresh("files");
  }

  cancel() {
    this.cancelled.abort();
    uploads.set(uploads.get().filter((upload) => upload !== this));
  }

  private async send(session: Session, onProgress: () => void) {
    const made = this.left.folders.map((path) =>
      session
        .ask({ type: "MakeFolder", path: btoa(join(this.folder, path)), parents: true })
        .catch((error) => Promise.reject(named(path, error))),
    );
    await Promise.all(made);
    const { files } = this.left;
    const failed: typeof files = [];
    const takeTurns = async () => {
      for (let next = files.pop(); next; next = files.pop()) {
        let sentBytes = 0;
        const advance = (bytes: number) => {
          sentBytes += bytes;
          this.doneBytes += bytes;
          onProgress();
        };
        try {
          this.cancelled.signal.throwIfAborted();
          await sendFile(session, join(this.folder, next.path), next.file, advance, this.cancelled.signal);
          this.doneFiles += 1;
        } catch (error) {
          this.doneBytes -= sentBytes;
          failed.push(next);
          throw named(next.path, error);
        }
      }
    };
    const outcomes = await Promise.allSettled(Array.from({ length: AT_ONCE }, takeTurns));
    files.unshift(...failed);
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }
}
