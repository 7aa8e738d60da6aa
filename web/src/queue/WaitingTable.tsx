import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { formatCount } from "../i18n/format";
import { translatedPhrase } from "../i18n/sentences";
import { formatDuration } from "../i18n/times";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { byId, type Column, Table } from "../ui/Table";
import { LineWithReason } from "./LineWithReason";
import { about } from "./outlook";
import { pageOf } from "./queries";

type Waiter = Schemas["Waiter"];

export function WaitingTable({ waiting }: { waiting: Waiter[] }) {
  const { t } = useTranslation();
  const columns: Column<Waiter>[] = [
    {
      key: "name",
      title: t("queue.turn"),

      card: "bare",
      cell: (work) => (
        <div className="container-name">
          <span className="quiet end turn">{formatCount(work.position)}</span>
          {work.mine ? (
            <Link className="row-link" to={pageOf(work)}>
              <Clip text={work.name} />
            </Link>
          ) : (
            <Clip className="row-name" text={work.name} />
          )}
          {work.kind === "container" && <span className="badge">{t("containers.title")}</span>}
          {work.urgent && <span className="badge">{t("tasks.field.urgent")}</span>}
        </div>
      ),
    },
    { key: "owner", title: t("containers.field.owner"), width: "14%", cell: ({ owner }) => <Clip text={owner} /> },
    {
      key: "size",
      title: t("containers.size.part"),
      width: "20%",
      cell: ({ label, time_limit_s }) =>
        time_limit_s
          ? t("queue.sizeFor", { size: translatedPhrase(label), duration: formatDuration(time_limit_s) })
          : translatedPhrase(label),
    },
    { key: "since", title: t("queue.since"), width: 160, cell: ({ since }) => <Age time={since} /> },
    {
      key: "start",
      title: t("queue.likelyStart"),
      width: 180,
      cell: ({ estimated_start }) =>
        estimated_start ? about(estimated_start) : <span className="quiet">{t("queue.cannotBeKnown")}</span>,
    },
  ];
  return (
    <Table
      label={t("queue.waiting")}
      rows={waiting}
      rowKey={byId}
      columns={columns}
      line={LineWithReason}
      estimatedRowPx={60}
    />
  );
}
