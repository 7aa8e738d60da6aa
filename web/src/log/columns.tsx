import { CheckOutlined, StopOutlined, WarningFilled } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatTime } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { type Look, Status } from "../ui/Status";
import type { Column } from "../ui/Table";
import type { Entry } from "./queries";

export const OUTCOMES: Record<Entry["outcome"], Look> = {
  ok: { tone: "quiet", icon: CheckOutlined },
  refused: { tone: "warning", icon: StopOutlined },
  failed: { tone: "bad", icon: WarningFilled },
};

const WITH_PAGES = ["server", "container", "task", "sweep"];

const clipped = (text: string | null) => (text ? <Clip text={text} /> : <None />);

function Target({ entry: { target, target_kind, target_id, owner, actor } }: { entry: Entry }) {
  const { user } = useSession();
  if (!(target_id && WITH_PAGES.includes(target_kind ?? ""))) return clipped(target);
  // Names of work are unique only to their owner: a whole class has the same one.
  const whose = owner && owner !== actor && owner !== user.username ? `${owner}/` : "";
  return <Link to={`/${target_kind}s/${target_id}`}>{clipped(target && whose + target)}</Link>;
}

export function useColumns(...leftOut: string[]): Column<Entry>[] {
  const { t } = useTranslation();
  const columns: Column<Entry>[] = [
    {
      key: "at",
      title: t("log.time"),
      width: 188,
      card: "bare",
      cell: ({ at }) => (
        <time className="quiet" dateTime={at}>
          {formatTime(at)}
        </time>
      ),
    },
    { key: "actor", title: t("log.actor"), width: "9%", cell: ({ actor }) => clipped(actor) },
    { key: "action", title: t("log.action"), width: 164, cell: ({ action }) => <code>{action}</code> },
    { key: "target", title: t("log.target"), width: "14%", cell: (entry) => <Target entry={entry} /> },
    {
      key: "server",
      title: t("log.server"),
      width: "8%",
      cell: ({ server_name }) => server_name && <Clip text={server_name} />,
    },
    {
      key: "outcome",
      title: t("log.result"),
      width: 96,
      cell: ({ outcome }) => <Status {...OUTCOMES[outcome]}>{t(`log.outcome.${outcome}`)}</Status>,
    },
    { key: "detail", title: t("log.detail"), card: "bare", cell: ({ detail }) => translated(detail) },
    { key: "address", title: t("log.address"), width: 112, cell: ({ address }) => address && <Clip text={address} /> },
  ];
  return columns.filter(({ key }) => !leftOut.includes(key));
}
