/** Hands an answer that needed the token to the browser's downloads, under the name that the hub gave it. */
export async function saveAnswer(answer: Promise<{ data?: Blob; response: Response }>) {
  const { data, response } = await answer;
  const href = URL.createObjectURL(data as Blob);
  const download = response.headers.get("Content-Disposition")?.match(/filename="(.*)"/)?.[1] ?? "";
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
