import { ExportOutlined } from "@ant-design/icons";
import { Alert } from "antd";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import type { Container } from "../containers/queries";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { useUrlState } from "../ui/useUrlState";
import { openPath } from "./queries";

type Props = ActionProps & { container: Container; port?: number };

const isComing = ({ state }: Container) => state === "queued" || state === "starting";

/** A real link, so that no pop-up blocker minds it. */
export function OpenButton({ container, port = container.app?.port, ...look }: Props) {
  const { t } = useTranslation();
  const { can } = useSession();
  if (!port || !can("container.enter")) return null;
  const blockedBy = container.simulated
    ? t("ports.simulated")
    : container.state !== "running" && !isComing(container) && t("ports.notRunning");
  return (
    <Action
      {...look}
      {...(!blockedBy && { href: openPath(container.id, port), target: "_blank" })}
      icon={look.type === "primary" && <ExportOutlined aria-hidden />}
      blockedBy={blockedBy}
    >
      {t("ports.open")}
    </Action>
  );
}

/** After a template's Start: once it runs, this same tab goes on to its app, or to its terminal. */
export function OpenOnceRunning({ container }: { container: Container }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const [asked, setAsked] = useUrlState("open");
  const { id, app, state, simulated, template_name } = container;
  const [wasAsked] = useState(asked);
  const due = !!asked && state === "running";
  useEffect(() => {
    if (!due) return;
    setAsked(""); // or Back would lead straight to the app again
    if (!app) navigate("?tab=terminal", { replace: true });
    else if (!simulated) navigate(openPath(id, app.port));
  });
  if (!app) return null;
  if (simulated) return wasAsked && <Alert type="info" showIcon title={t("ports.simulated")} />;
  return (
    asked && isComing(container) && <Alert type="info" showIcon title={t("ports.opensSoon", { name: template_name })} />
  );
}
