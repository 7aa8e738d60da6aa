import { buf as signedCrc32 } from "crc-32";
import type { Path } from "./paths";
import type { Session } from "./session";

const BLOCK_BYTES = 4 * 2 ** 20;
const CHUNK_BYTES = 256 * 1024;

/** Browsers keep their own digests from a page that came over plain HTTP. */
const crc32 = (bytes: Uint8Array) => signedCrc32(bytes) >>> 0;

const blockOf = async (file: File, start: number, end: number) =>
  new Uint8Array(await file.slice(start, Math.min(end, start + BLOCK_BYTES)).arrayBuffer());

/** Into a draft, which is continued as far as it matches the file, and takes its name only when whole. */
export async function sendFile(
  session: Session,
  path: Path,
  file: File,
  advance: (bytes: number) => void,
  cancelled: AbortSignal,
) {
  const handle = session.newHandle();
  const leftBytes = (await session.ask({ type: "OpenDraft", handle, path: btoa(path) })).facts.size_bytes;
  try {
    let offset = 0;
    while (offset < Math.min(leftBytes, file.size)) {
      cancelled.throwIfAborted();
      const block = await blockOf(file, offset, leftBytes);
      const found = await session.ask({ type: "Checksum", handle, offset, size_bytes: block.length });
      if (found.crc32 !== crc32(block)) break;
      offset += block.length;
      advance(block.length);
    }
    if (leftBytes > offset) await session.ask({ type: "SetStat", target: handle, size_bytes: offset });
    let earlier: Promise<unknown> = Promise.resolve();
    for (; offset < file.size; offset += BLOCK_BYTES) {
      cancelled.throwIfAborted();
      const block = await blockOf(file, offset, file.size);
      const writes = [];
      for (let start = 0; start < block.length; start += CHUNK_BYTES) {
        const chunk = block.subarray(start, start + CHUNK_BYTES);
        writes.push(
          session.ask({ type: "Write", handle, offset: offset + start }, chunk).then(() => advance(chunk.length)),
        );
      }
      const latest = Promise.all(writes);
      latest.catch(() => null); // it is awaited a turn later
      await earlier;
      earlier = latest;
    }
    await earlier;
    await session.ask({ type: "Finish", handle, size_bytes: file.size, modified_ns: file.lastModified * 1e6 });
  } catch (error) {
    await session.tell({ type: "Close", handle, discard: cancelled.aborted });
    throw error;
  }
}
