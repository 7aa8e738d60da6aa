import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import "@fontsource-variable/inter/wght.css";
import "./ui/base.css";
import { takeTokenFromAddress } from "./api/token";
import { App } from "./app/App";
import { beginEarly } from "./app/early";
import { reloadForLostScript } from "./app/recover";
import { loadLanguage } from "./i18n/setup";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
addEventListener("vite:preloadError", reloadForLostScript);

// No `await` here: the page's script imports this one, and would wait for it in turn.
Promise.all([loadLanguage(), beginEarly()]).then(() =>
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <App />
    </StrictMode>,
  ),
);
