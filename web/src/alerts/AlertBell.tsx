import { BellOutlined, CheckCircleOutlined, WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { App, Button, Popover } from "antd";
import { t } from "i18next";
import { useEffect, useRef, useState } from "react";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { Age } from "../ui/Age";
import { Loaded } from "../ui/Loaded";
import { type Alert, type Summary, summaryQuery } from "./queries";
import "./alerts.css";

const TABS: Partial<Record<Alert["kind"], string>> = { pool: "pools", standby: "hubs" };

function headline({ kind, server_id, server_name: server, gpu_ordinal: ordinal }: Alert) {
  if (!server_id && kind !== "pool") return t(`alerts.kind.${kind}`); // the hub's own needs no place
  const place = ordinal === null ? server : t("alerts.onGpu", { server, ordinal });
  return t("alerts.headline", { kind: t(`alerts.kind.${kind}`), place });
}

/** One toast, which a newer one replaces. What was open when the page loaded is not news. */
function useToasts(summary: Summary | undefined) {
  const { notification } = App.useApp();
  const seen = useRef<{ id: number; count: number }>(undefined);
  useEffect(() => {
    if (!summary) return;
    const before = seen.current;
    const ids = [...summary.open, ...summary.ended].map(({ id }) => id);
    seen.current = { id: Math.max(before?.id ?? 0, ...ids), count: summary.open_count };
    const fresh = before ? summary.open.filter(({ id }) => id > before.id) : [];
    const [first] = fresh;
    if (!before || !first) return;
    const count = Math.max(fresh.length, summary.open_count - before.count);
    notification.error({
      key: "alert",
      className: "alert-toast",
      placement: "bottomRight",
      duration: 8,
      title: count > 1 ? t("alerts.several", { count }) : headline(first),
      description: count > 1 ? t("alerts.severalText") : translated(first.cause),
    });
  }, [summary, notification]);
  useEffect(() => () => notification.destroy("alert"), [notification]); // or it would outstay a sign-out
}

function Item({ alert, onLeave }: { alert: Alert; onLeave: () => void }) {
  const { ended_at, started_at, cause, cure, command, ending } = alert;
  return (
    <li>
      {ended_at ? <CheckCircleOutlined aria-hidden data-tone="quiet" /> : <WarningFilled aria-hidden data-tone="bad" />}
      <div>
        <Link
          className="row-link"
          to={alert.server_id ? `/servers/${alert.server_id}` : `/settings?tab=${TABS[alert.kind] ?? "backups"}`}
          onClick={onLeave}
        >
          {headline(alert)}
        </Link>
        {ended_at ? (
          ending && <p className="quiet">{translated(ending)}</p>
        ) : (
          <>
            <p>{translated(cause)}</p>
            {cure && <p className="quiet">{translated(cure)}</p>}
            {command && <code>{command}</code>}
          </>
        )}
        <p className="quiet when">
          {ended_at && t("alerts.ended")} <Age time={ended_at ?? started_at} />
        </p>
      </div>
    </li>
  );
}

function Lists({ summary: { open, open_count, ended }, onLeave }: { summary: Summary; onLeave: () => void }) {
  const list = (label: string, alerts: Alert[]) =>
    alerts.length > 0 && (
      <>
        <h2>{label}</h2>
        <ul className="rows" aria-label={label}>
          {alerts.map((alert) => (
            <Item key={alert.id} alert={alert} onLeave={onLeave} />
          ))}
        </ul>
      </>
    );
  return (
    <>
      {list(t("alerts.open"), open) || <p className="quiet">{t("alerts.allWell")}</p>}
      {open_count > open.length && <p className="quiet">{t("alerts.more", { count: open_count - open.length })}</p>}
      {list(t("alerts.recent"), ended)}
    </>
  );
}

const focus = (element: HTMLElement | null) => void setTimeout(() => element?.focus({ preventScroll: true }), 50);

export function AlertBell() {
  const query = useQuery(summaryQuery);
  const [shown, setShown] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useToasts(query.data);
  const count = query.data?.open_count;
  function close() {
    setShown(false);
    button.current?.focus();
  }
  const panel = (
    <div
      ref={focus}
      className="alert-panel"
      role="dialog"
      aria-label={t("alerts.title")}
      tabIndex={-1}
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <Loaded query={query}>{(summary) => <Lists summary={summary} onLeave={close} />}</Loaded>
    </div>
  );
  return (
    <Popover
      trigger="click"
      placement="bottom"
      arrow={false}
      destroyOnHidden
      open={shown}
      onOpenChange={setShown}
      styles={{ root: { paddingInline: 12 }, container: { padding: 0 } }}
      content={panel}
    >
      <Button
        ref={button}
        type="text"
        className="alert-bell"
        aria-haspopup="dialog"
        aria-expanded={shown}
        aria-label={count === undefined ? t("alerts.title") : t("alerts.bell", { count })}
        icon={<BellOutlined aria-hidden />}
      >
        {count ? <strong>{formatCount(count)}</strong> : null}
      </Button>
    </Popover>
  );
}
