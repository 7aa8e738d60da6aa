import { t } from "i18next";
import createClient from "openapi-fetch";
import { sentencesLearnt, translated } from "../i18n/sentences";
import type { components, paths } from "./schema";
import { token } from "./token";

export type Schemas = components["schemas"];

/** The hub's refusal. Its message is the problem document's `detail`, in the reader's language. */
export class ApiError extends Error {
  constructor(
    readonly detail: string,
    readonly status: number,
    readonly code?: string,
  ) {
    super(translated(detail));
  }
}

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    if (token.get()) request.headers.set("Authorization", `Bearer ${token.get()}`);
  },
  async onResponse({ request, response }) {
    await sentencesLearnt; // the hub's answers wait for the translations, and the first drawing does not
    if (response.ok) return;
    const { status } = response;
    // A late answer to an earlier sign-in must not end the present one.
    if (status === 401 && request.headers.get("Authorization") === `Bearer ${token.get()}`) token.set(null);
    const problem = await response.json().catch(() => null);
    throw new ApiError(problem?.detail ?? t("app.unexpectedAnswer", { status }), status, problem?.code);
  },
  onError: ({ error }) => new Error(t("app.unreachable"), { cause: error }),
});

/** The body of an answer. Every failure has been thrown by then. */
export async function body<Data>(answer: Promise<{ data?: Data }>): Promise<Data> {
  return (await answer).data as Data;
}

type Page<Item> = { items: Item[]; next: string | null };

/** A whole list, by following its cursors. */
export async function everyItem<Item>(
  fetchPage: (query: { limit: number; cursor?: string }) => Promise<{ data?: Page<Item> }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const page = await body(fetchPage({ limit: 1000, cursor }));
    items.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor);
  return items;
}
