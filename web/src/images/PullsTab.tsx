import {
  CheckCircleFilled,
  ClockCircleOutlined,
  CloudDownloadOutlined,
  StopOutlined,
  SyncOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Pull as Progress } from "../containers/marks";
import { translated } from "../i18n/sentences";
import { Action, IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { type Look, Status } from "../ui/Status";
import { cancelPull, type Pull, pullQuery, pullsQuery, type ServerPull } from "./queries";

// In the order in which servers are listed, so that a large fleet shows what matters first.
const LOOKS: Record<ServerPull["state"], Look> = {
  pulling: { tone: "accent", icon: SyncOutlined },
  failed: { tone: "bad", icon: WarningFilled },
  waiting: { tone: "quiet", icon: ClockCircleOutlined },
  cancelled: { tone: "quiet", icon: StopOutlined },
  succeeded: { tone: "good", icon: CheckCircleFilled },
};
const SHOWN = 50;

function State({ state }: { state: ServerPull["state"] }) {
  const { t } = useTranslation();
  return <Status {...LOOKS[state]}>{t(`images.pulls.state.${state}`)}</Status>;
}

function Servers({ id }: { id: string }) {
  const { t } = useTranslation();
  const servers = useQuery(pullQuery(id)).data?.servers ?? [];
  const rank = ({ state }: ServerPull) => Object.keys(LOOKS).indexOf(state);
  const shown = servers.length > SHOWN ? servers.toSorted((a, b) => rank(a) - rank(b)).slice(0, SHOWN) : servers;
  return (
    <ul className="pull-servers">
      {shown.map(({ server_id, server_name, state, done_bytes, total_bytes, reason }) => (
        <li key={server_id}>
          <Clip text={server_name} />
          <State state={state} />
          {done_bytes === null ? (
            <span className="quiet">{translated(reason)}</span>
          ) : (
            <Progress done_bytes={done_bytes} total_bytes={total_bytes} />
          )}
        </li>
      ))}
      {servers.length > SHOWN && (
        <li className="quiet">{t("images.delete.more", { count: servers.length - SHOWN })}</li>
      )}
    </ul>
  );
}

function Row({ pull, newest }: { pull: Pull; newest: boolean }) {
  const { t } = useTranslation();
  const [open, setOpen] = useState(newest);
  return (
    <li>
      <div className="pull-head">
        <Clip className="row-name" text={pull.image} />
        <State state={pull.state} />
        <span>{t("images.pulls.count", { done: pull.succeeded_count, count: pull.server_count })}</span>
        <span className="quiet image-name">
          <Clip text={pull.user} />
          <Age time={pull.created_at} />
        </span>
        <div className="actions">
          {pull.state === "pulling" && (
            <AtOnce {...IN_ROW} danger action={() => cancelPull(pull.id)}>
              {t("ui.cancel")}
            </AtOnce>
          )}
          <Action {...IN_ROW} aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? t("images.pulls.hide") : t("images.pulls.show")}
          </Action>
        </div>
      </div>
      {open && <Servers id={pull.id} />}
      {!open && pull.reason && (
        <p className="quiet">
          <span data-tone="bad">{t("images.pulls.failedOn", { count: pull.failed_count })}</span>{" "}
          {translated(pull.reason)}
        </p>
      )}
    </li>
  );
}

export function PullsTab() {
  const { t } = useTranslation();
  return (
    <Loaded query={useQuery(pullsQuery)}>
      {(pulls) =>
        pulls.length === 0 ? (
          <Notice icon={CloudDownloadOutlined} title={t("images.pulls.empty")} text={t("images.pulls.emptyText")} />
        ) : (
          <ul className="panel rows pulls" aria-label={t("images.pulls.title")}>
            {pulls.map((pull, place) => (
              <Row key={pull.id} pull={pull} newest={place === 0} />
            ))}
          </ul>
        )
      }
    </Loaded>
  );
}
