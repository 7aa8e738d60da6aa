import { join, type Path, pathOf } from "./paths";

/** What the user chose, with paths from the folder that it goes into. */
export type Picked = { folders: Path[]; files: { path: Path; file: File }[] };

export function fromInput(chosen: FileList): Picked {
  const files = [...chosen].map((file) => ({ path: pathOf(file.webkitRelativePath || file.name), file }));
  const folders = new Set(files.map(({ path }) => path.split("/").slice(0, -1).join("/")));
  return { folders: [...folders].filter(Boolean), files };
}

export async function fromDrop(dropped: DataTransfer): Promise<Picked> {
  const picked: Picked = { folders: [], files: [] };

  async function add(entry: FileSystemEntry, folder: Path) {
    const path = join(folder, pathOf(entry.name));
    if (entry.isFile) {
      const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
      picked.files.push({ path, file });
      return;
    }
    picked.folders.push(path);
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const some = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    for (let entries = await some(); entries.length > 0; entries = await some()) {
      for (const inner of entries) await add(inner, path);
    }
  }

  // The browser empties the list at the first `await`.
  const entries = [...dropped.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  for (const entry of entries) await add(entry, "");
  return picked;
}

export function topNames({ folders, files }: Picked) {
  return new Set([...folders, ...files.map(({ path }) => path)].map((path) => path.split("/")[0] as Path));
}

/** `file.text()` knows only UTF-8, and PowerShell writes UTF-16. */
export function readText(file: File) {
  return new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file);
  });
}
