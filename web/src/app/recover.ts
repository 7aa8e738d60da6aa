const KEY = "gpuyard.reloadedAt";
const PAUSE_MS = 60_000;

/**
 * A browser never asks again for a script that it failed to get, so only a reload helps. That befalls a tab from
 * before an upgrade, and Chromium on a server, which drops its requests whenever Docker adds a network interface.
 */
export async function reloadForLostScript() {
  if (Date.now() - Number(sessionStorage.getItem(KEY)) < PAUSE_MS) return;
  sessionStorage.setItem(KEY, String(Date.now()));
  // A request made at once would be dropped by the same change.
  await new Promise((done) => setTimeout(done, 2000));
  const answer = await fetch("/healthz").catch(() => null);
  if (answer?.ok) location.reload();
}
