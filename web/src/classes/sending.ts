import { t } from "i18next";
import { upload } from "../api/tunnel";
import { textOf } from "../files/paths";
import type { Picked } from "../files/picking";
import { handoutTicket } from "./queries";

const LITTER = [".git", ".ipynb_checkpoints", "__pycache__", ".DS_Store"];

export const withoutLitter = ({ files }: Picked) =>
  files.filter(({ path }) => !path.split("/").some((step) => LITTER.includes(step)));

/** The asking end of protocol/handouts.py. It ends once the hub has all of it. */
export async function sendHandout(
  classId: string,
  name: string,
  files: Picked["files"],
  onSent: (bytes: number) => void,
  signal: AbortSignal,
) {
  const { url } = await handoutTicket(classId, name);
  const parts = files.flatMap(({ path, file }) => [{ type: "file", path: textOf(path), size_bytes: file.size }, file]);
  await upload(url, parts, { onSent, signal, cutText: t("classes.handouts.cut") });
}
