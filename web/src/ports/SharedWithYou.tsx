import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Action, IN_ROW } from "../ui/Action";
import { openPath, sharedQuery } from "./queries";
import "./ports.css";

export function SharedWithYou() {
  const { t } = useTranslation();
  const { data: shared = [] } = useQuery(sharedQuery);
  if (shared.length === 0) return null;
  return (
    <section className="panel shared-ports">
      <h2>{t("ports.sharedWithYou")}</h2>
      <ul className="rows entries" aria-label={t("ports.sharedWithYou")}>
        {shared.map(({ container_id, container_name, owner, port, name, running }) => (
          <li key={openPath(container_id, port)}>
            <div className="inline">
              <span className="row-name">{container_name}</span>
              <span className="badge">{name ?? t("ports.numbered", { port })}</span>
              <span className="quiet">{t(running ? "ports.from" : "ports.fromStopped", { owner })}</span>
            </div>
            <div className="push">
              <Action {...IN_ROW} href={openPath(container_id, port)} target="_blank">
                {t("ports.open")}
              </Action>
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}
