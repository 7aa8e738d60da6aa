export const saveUrl = (href: string, download = "") =>
  Object.assign(document.createElement("a"), { href, download }).click();

/** Hands an answer that needed the token to the browser's downloads, under `name` or the one that the hub gave it. */
export async function saveAnswer(answer: Promise<{ data?: Blob; response: Response }>, name?: string) {
  const { data = new Blob(), response } = await answer;
  const href = URL.createObjectURL(data);
  saveUrl(href, name ?? response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1]);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
