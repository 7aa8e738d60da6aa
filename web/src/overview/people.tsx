import { memo } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { partAsked } from "../containers/asked";
import { formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { pageOf } from "../queue/queries";
import { useSession } from "../session/useSession";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Bar } from "../ui/figures";
import { Card, CardList } from "./Card";
import type { Overview } from "./queries";

const SERVERS_NAMED = 2;

/** A link only for those who may open it. */
function Work(work: Overview["idle" | "waiting"][number]) {
  const { kind, owner } = work;
  const { t } = useTranslation();
  const { user, can } = useSession();
  const name = <Clip text={work.name} />;
  return (
    <>
      {owner === user.username || can("everyone.manage") ? (
        <Link className="row-link" to={pageOf(work)}>
          {name}
        </Link>
      ) : (
        <span className="row-name">{name}</span>
      )}
      {kind === "task" && <span className="badge">{t("overview.task")}</span>}
      <Clip className="quiet" text={owner} />
    </>
  );
}

export const Holders = memo(({ holders, holder_count }: Pick<Overview, "holders" | "holder_count">) => {
  const { t } = useTranslation();
  const { user } = useSession();
  const most = Math.max(1, ...holders.map(({ gpus = 0 }) => gpus));
  return (
    <Card className="people" title={t("overview.holders.title")}>
      <CardList leftOut={holder_count - holders.length} emptyText={t("overview.holders.none")}>
        {holders.map(({ name, outside, gpus = 0, servers = [] }) => (
          <li key={`${outside}/${name}`} className="holder">
            <span className="entry-line">
              <Clip className="row-name" text={name ?? t("overview.holders.unknown")} />
              {outside && (
                <span className="badge" title={t("overview.holders.outsideText")}>
                  {t("overview.holders.outside")}
                </span>
              )}
              {!outside && name === user.username && <span className="badge">{t("overview.holders.you")}</span>}
            </span>
            <Clip
              className="quiet"
              text={
                servers.length > SERVERS_NAMED
                  ? t("overview.holders.servers", { count: servers.length })
                  : formatList(servers)
              }
            />
            <span className="meter" data-tone={outside ? "quiet" : "accent"}>
              <Bar percent={(100 * gpus) / most} />
            </span>
            <span className="end">{t("overview.gpus", { count: Number(gpus.toFixed(2)) })}</span>
          </li>
        ))}
      </CardList>
    </Card>
  );
});

export function IdleWork({ overview: { idle, idle_count } }: { overview: Overview }) {
  const { t } = useTranslation();
  const spell = (minutes: number) =>
    minutes < 120
      ? t("overview.idle.minutes", { count: minutes })
      : t("overview.idle.hours", { count: Math.floor(minutes / 60) });
  return (
    <Card className="people" title={t("overview.idle.title")} count={idle_count} tone="warning">
      <CardList leftOut={idle_count - idle.length} emptyText={t("overview.idle.none")}>
        {idle.map((work) => (
          <li key={work.id + work.server_id}>
            <span className="entry-line">
              <Work {...work} />
              <span className="end push">{t("overview.gpus", { count: work.gpus })}</span>
            </span>
            <small className="entry-line">
              <Link to={`/servers/${work.server_id}`}>
                <Clip text={work.server_name} />
              </Link>
              <span className="end push" data-tone="warning">
                {spell(Math.floor(work.idle_s / 60))}
              </span>
            </small>
          </li>
        ))}
      </CardList>
    </Card>
  );
}

export const WaitingWork = memo(({ waiting, waiting_count }: Pick<Overview, "waiting" | "waiting_count">) => {
  const { t } = useTranslation();
  return (
    <Card
      className="waiting-work"
      title={t("overview.waiting.title")}
      count={waiting_count}
      tone="accent"
      beside={<Link to="/tasks?tab=queue">{t("queue.title")}</Link>}
    >
      <CardList leftOut={waiting_count - waiting.length} emptyText={t("overview.waiting.none")}>
        {waiting.map((work) => (
          <li key={work.id}>
            <span className="entry-line">
              <Work {...work} />
              <small className="end push quiet">
                <Age time={work.since} />
              </small>
              <span className="end">{partAsked(work) ?? t("overview.gpus", { count: work.gpus })}</span>
            </span>
            <small className="quiet">{translated(work.reason)}</small>
          </li>
        ))}
      </CardList>
    </Card>
  );
});
