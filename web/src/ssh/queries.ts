import { queryOptions } from "@tanstack/react-query";
import { t } from "i18next";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";
import { readText } from "../files/picking";

export type SshKey = Schemas["SshKey"];

const MAX_KEY_BYTES = 64 * 1024;
const PRIVATE = /PRIVATE\s+KEY\s*--|PuTTY-User-Key-File|Private-Lines:|b3BlbnNzaC1rZXktdjE/i;

export const addressQuery = queryOptions({
  queryKey: ["containers", "ssh"],
  queryFn: () => body(api.GET("/api/v1/ssh")),
});

export const keysQuery = queryOptions({
  queryKey: ["ssh-keys"],
  queryFn: () => everyItem((query) => api.GET("/api/v1/ssh-keys", { params: { query } })),
});

/** A private key is refused here, so that it never leaves this computer. */
export async function addKey(source: string | File) {
  if (source instanceof File && source.size > MAX_KEY_BYTES) throw new Error(t("ssh.tooLarge"));
  const text = source instanceof File ? await readText(source) : source;
  if (PRIVATE.test(text)) throw new Error(t("ssh.privateKey"));
  await api.POST("/api/v1/ssh-keys", { body: { public_key: text } });
  await refresh("ssh-keys");
}

export const deleteKey = (id: string) =>
  api.DELETE("/api/v1/ssh-keys/{id}", { params: { path: { id } } }).then(() => refresh("ssh-keys"));
