import { useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { t } from "i18next";
import { formatMinute } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { releaseWork, restoreQuery } from "./queries";
import "./backups.css";

const NAMED = 8;

function named(all: string[]) {
  const names = all.slice(0, NAMED).join(", ");
  return all.length > NAMED ? t("backups.restore.andMore", { names, count: all.length - NAMED }) : names;
}

export function RestoreBanner() {
  const { data } = useQuery(restoreQuery);
  const mayRelease = useSession().can("restore.release");
  if (!data?.holding || !data.backup_made_at) return null;
  const { awaited_servers: servers, unknown_agents: strangers } = data;
  const ask = () =>
    openDialog(
      <Confirm title={t("backups.restore.releaseTitle")} verb={t("backups.restore.release")} action={releaseWork}>
        {t("backups.restore.releaseCost", { names: named([...servers, ...strangers]) || t("backups.restore.aServer") })}
      </Confirm>,
    );
  return (
    <Alert
      type="warning"
      showIcon
      className="backups-banner"
      title={t("backups.restore.title", { time: formatMinute(data.backup_made_at) })}
      description={[
        t("backups.restore.text"),
        servers.length > 0 && t("backups.restore.awaited", { names: named(servers) }),
        strangers.length > 0 && t("backups.restore.strangers", { names: named(strangers), count: strangers.length }),
      ]
        .filter(Boolean)
        .join(" ")}
      action={
        mayRelease && (
          <Button size="small" onClick={ask}>
            {t("backups.restore.release")}
          </Button>
        )
      }
    />
  );
}
