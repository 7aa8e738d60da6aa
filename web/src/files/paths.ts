/** A path as a string of bytes, one to a character, since a name need not be UTF-8. The home is "". */
export type Path = string;

const UNFINISHED = /^\..*\.gpuyard-part$/s;
const bytesOf = (path: Path) => Uint8Array.from(path, (byte) => byte.charCodeAt(0));

export const pathOf = (text: string): Path => String.fromCharCode(...new TextEncoder().encode(text));
export const textOf = (path: Path) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytesOf(path));
export const join = (folder: Path, name: Path) =>
  folder === "" || folder === "/" ? folder + name : `${folder}/${name}`;
export const isUnfinished = (name: Path) => UNFINISHED.test(name);

/** Readable where it can be, and exact where it cannot. */
export function toUrl(path: Path) {
  const escaped = (bytes: RegExp) => path.replace(bytes, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
  return pathOf(textOf(path)) === path ? textOf(escaped(/%/g)) : escaped(/[%\x80-\xff]/g);
}

export const fromUrl = (text: string): Path =>
  pathOf(text).replace(/%([0-9a-f]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
