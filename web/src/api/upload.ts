import { t } from "i18next";
import { MAX_FILE_MIB } from "./rules";

/** The options of a request that sends this as the multipart field `file`. */
export function withFile(file: Blob) {
  // The hub would hang up, which a browser shows as a lost connection.
  if (file.size > MAX_FILE_MIB * 2 ** 20) throw new Error(t("ui.fileTooLarge", { mib: MAX_FILE_MIB }));
  const form = new FormData();
  form.set("file", file, "file");
  return { body: { file: "" }, bodySerializer: () => form };
}
