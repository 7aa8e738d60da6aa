import { t } from "i18next";
import { api, body } from "../api/client";
import { token } from "../api/token";

// In this tab's own storage, so that a link from someone else's sign-in finds no flow to finish.
const KEY = "gpuyard.oidc";

export const isBackFromProvider = () => location.pathname === "/sign-in/oidc";

export async function startOidc() {
  const { url, flow } = await body(api.GET("/api/v1/sign-in/oidc"));
  sessionStorage.setItem(KEY, JSON.stringify({ flow, path: location.pathname + location.search }));
  location.assign(url);
}

export async function finishOidc(goTo: (path: string) => void) {
  if (!isBackFromProvider()) return;
  const answer = new URLSearchParams(location.search);
  const { flow = "", path = "/" } = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
  sessionStorage.removeItem(KEY);
  goTo(path);
  if (flow && answer.has("error")) {
    throw new Error(t("session.providerRefused", { why: answer.get("error_description") ?? answer.get("error") }));
  }
  const returned = { flow, state: answer.get("state") ?? "", code: answer.get("code") ?? "" };
  token.set((await body(api.POST("/api/v1/sign-in/oidc", { body: returned }))).token);
}
