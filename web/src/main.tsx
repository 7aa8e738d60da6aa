import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import "@fontsource-variable/inter/wght.css";
import "./i18n/setup";
import "./ui/base.css";
import { takeTokenFromAddress } from "./api/token";
import { App } from "./app/App";
import { reloadForLostScript } from "./app/recover";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
addEventListener("vite:preloadError", reloadForLostScript);

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
