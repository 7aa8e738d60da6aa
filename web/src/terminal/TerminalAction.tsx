import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import type { Container } from "../containers/queries";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";

export function TerminalAction({ container: { id, state }, ...look }: ActionProps & { container: Container }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  if (!useSession().can("container.enter") || state !== "running") return null;
  return (
    <Action {...look} onClick={() => navigate(`/containers/${id}?tab=terminal`)}>
      {t("terminal.title")}
    </Action>
  );
}
