import { t } from "i18next";
import ignore from "ignore";
import { MAX_CODE_BYTES, MAX_CODE_FILES } from "../api/rules";
import { textOf } from "../files/paths";
import type { Picked } from "../files/picking";
import { formatFileBytes } from "../i18n/format";

/** With paths from its top. */
export type Folder = { name: string; files: { path: string; file: File }[]; bytes: number };

/** A line of the .gitignore in `folder`, as it would stand in the top one. */
function fromTheTop(folder: string, line: string) {
  const [, sign, pattern = ""] = line.match(/^(!?)(.*)$/) ?? [];
  if (!folder || !pattern.trim() || line.startsWith("#")) return line;
  const anchored = pattern.trimEnd().slice(0, -1).includes("/");
  return `${sign}/${folder.replace(/[\\*?[\]]/g, "\\$&")}${anchored ? pattern.replace(/^\//, "") : `**/${pattern}`}`;
}

/** Without .git, what its .gitignore files name, and outputs/, whose place the task's own outputs take. */
export async function folderOf(picked: Picked): Promise<Folder> {
  const name = textOf(picked.files[0]?.path ?? "").split("/")[0] ?? "";
  const all = picked.files.map(({ path, file }) => ({ path: textOf(path).slice(name.length + 1), file }));
  const rules = ignore({ ignorecase: false, allowRelativePaths: true });
  const lists = all.filter(({ file }) => file.name === ".gitignore").sort((a, b) => a.path.length - b.path.length);
  for (const { path, file } of lists) {
    const folder = path.slice(0, -file.name.length);
    rules.add((await file.text()).split(/\r?\n/).flatMap((line) => (line === "!" ? [] : fromTheTop(folder, line))));
  }
  const files = all
    .filter(({ path }) => !/^outputs(\/|$)|(^|\/)\.git(\/|$)/.test(path) && !rules.ignores(path))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  if (files.length > MAX_CODE_FILES) throw new Error(t("tasks.folder.tooMany", { name, most: MAX_CODE_FILES }));
  if (bytes > MAX_CODE_BYTES) {
    const largest = files.reduce((a, b) => (a.file.size < b.file.size ? b : a)).path;
    const sizes = { size: formatFileBytes(bytes), most: formatFileBytes(MAX_CODE_BYTES) };
    throw new Error(t("tasks.folder.tooLarge", { name, largest, ...sizes }));
  }
  return { name, files, bytes };
}
