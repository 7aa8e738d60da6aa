import { useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { t } from "i18next";
import { Fragment } from "react";
import { Link } from "react-router";
import { formatList, formatMinute } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { releaseWork, restoreQuery } from "./queries";
import "./backups.css";

const NAMED = 8;

function named(all: string[]) {
  const names = formatList(all.slice(0, NAMED));
  return all.length > NAMED ? t("backups.restore.andMore", { names, count: all.length - NAMED }) : names;
}

function Awaited({ names }: { names: string[] }) {
  return (
    <>
      {t("backups.restore.awaited")}{" "}
      {names.slice(0, NAMED).map((name, place) => (
        <Fragment key={name}>
          {place > 0 && t("ui.comma")}
          <Link to={`/servers?${new URLSearchParams({ q: name })}`}>{name}</Link>
        </Fragment>
      ))}
      {names.length > NAMED && ` ${t("backups.restore.more", { count: names.length - NAMED })}`}
      {t("backups.restore.awaitedEnd")}{" "}
    </>
  );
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
      description={
        <>
          <div>{t("backups.restore.text")}</div>
          <div>
            {servers.length > 0 && <Awaited names={servers} />}
            {servers.length > 0 && mayRelease && `${t("backups.restore.cure", { count: servers.length })} `}
            {strangers.length > 0 &&
              t("backups.restore.strangers", { names: named(strangers), count: strangers.length })}
          </div>
        </>
      }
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
