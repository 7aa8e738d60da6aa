import { CheckCircleFilled, ClockCircleOutlined, InboxOutlined, WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { App, Button } from "antd";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { formatFileBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { formatDayAndClock } from "../i18n/times";
import { IN_ROW } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { Dialog, openDialog } from "../ui/Dialogs";
import { None } from "../ui/figures";
import { Listing } from "../ui/Listing";
import { Progress } from "../ui/Progress";
import { SmallTable } from "../ui/SmallTable";
import { type Look, Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { Collect } from "./dialogs";
import {
  type Collection,
  collect,
  collectionsQuery,
  deleteCollection,
  downloadCollection,
  useClassId,
} from "./queries";

type Part = Collection["submissions"][number];

const LOOKS: Record<Exclude<Collection["state"], "collecting">, Look> = {
  scheduled: { tone: "quiet", icon: ClockCircleOutlined },
  partial: { tone: "warning", icon: WarningFilled },
  done: { tone: "good", icon: CheckCircleFilled },
};
const isIn = ({ outcome }: Part) => outcome === "collected";

function Parts({ collection: { name, submissions } }: { collection: Collection }) {
  const { t } = useTranslation();
  const remark = ({ problem, late_count, left_out_count }: Part) =>
    [
      translated(problem),
      late_count && t("classes.collections.late", { count: late_count }),
      left_out_count && t("classes.collections.leftOut", { count: left_out_count }),
    ]
      .filter(Boolean)
      .join(" ");
  const hasRemarks = submissions.some(remark);
  const columns: Column<Part>[] = [
    {
      key: "student",
      title: t("classes.field.student"),
      width: hasRemarks ? "24%" : undefined,
      cell: ({ username }) => <Clip text={username} />,
    },
    {
      key: "files",
      title: t("classes.field.files"),
      width: 60,
      cell: (part) => (isIn(part) ? part.file_count : <None />),
    },
    {
      key: "size",
      title: t("classes.field.size"),
      width: 90,
      cell: (part) => (isIn(part) ? formatFileBytes(part.size_bytes) : <None />),
    },
    { key: "remark", title: t("classes.collections.remark"), cell: remark },
  ];
  const rows = submissions.toSorted((a, b) => Number(!remark(a)) - Number(!remark(b)));
  return (
    <Dialog title={name} width={hasRemarks ? 760 : 480}>
      <SmallTable
        label={name}
        rows={rows}
        rowKey={({ username }) => username}
        columns={hasRemarks ? columns : columns.slice(0, -1)}
      />
    </Dialog>
  );
}

const isReady = ({ state }: Collection) => state === "done" || state === "partial";

/** What is collected now is downloaded as soon as it is all there. */
function useCollect(id: string, collections?: Collection[]) {
  const { message } = App.useApp();
  const [awaitedId, setAwaitedId] = useState<string>();
  const readyId = collections?.find((each) => each.id === awaitedId && isReady(each))?.id;
  useEffect(() => {
    if (!readyId) return;
    setAwaitedId(undefined);
    downloadCollection(id, readyId).catch((error: Error) => message.error(error.message));
  }, [id, readyId, message]);
  return async (name?: string, dueAt?: string) => {
    const when = formatDayAndClock(dueAt || new Date().toISOString());
    const made = await collect(id, { name: name || when, due_at: dueAt || null });
    if (!dueAt) setAwaitedId(made.id);
  };
}

export function Collections() {
  const { t } = useTranslation();
  const id = useClassId();
  const query = useQuery(collectionsQuery(id));
  const begin = useCollect(id, query.data);

  const remove = ({ id: collectionId, name }: Collection) => (
    <Confirm
      title={t("classes.collections.delete", { name })}
      verb={t("ui.delete")}
      action={() => deleteCollection(id, collectionId)}
    >
      {t("classes.collections.deleteCost")}
    </Confirm>
  );
  const columns: Column<Collection>[] = [
    {
      key: "name",
      title: t("classes.field.name"),
      card: "bare",
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    { key: "due", title: t("classes.collections.due"), cell: ({ due_at }) => formatDayAndClock(due_at) },
    {
      key: "state",
      title: t("containers.field.state"),
      cell: ({ state, submissions }) => {
        if (state === "collecting")
          return (
            <Progress
              label={t("classes.collections.state.collecting")}
              done={submissions.filter(isIn).length}
              total={submissions.length}
            />
          );
        const count = state === "done" ? submissions.filter((part) => !isIn(part)).length : 0;
        if (count > 0) return <Status {...LOOKS.partial}>{t("classes.collections.state.missing", { count })}</Status>;
        return <Status {...LOOKS[state]}>{t(`classes.collections.state.${state}`)}</Status>;
      },
    },
    {
      key: "folders",
      title: t("classes.collections.folders"),
      width: 120,
      cell: (row) =>
        row.state === "scheduled" ? (
          <None />
        ) : (
          <button type="button" className="text-link" onClick={() => openDialog(<Parts collection={row} />)}>
            {t("classes.ofAll", { some: row.submissions.filter(isIn).length, all: row.submissions.length })}
          </button>
        ),
    },
    {
      key: "size",
      title: t("classes.field.size"),
      width: 100,
      cell: (row) => (row.state === "scheduled" ? <None /> : formatFileBytes(row.size_bytes)),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 210,
      end: true,
      card: "bare",
      cell: (row) => (
        <div className="actions">
          <AtOnce
            {...IN_ROW}
            blockedBy={!isReady(row) && t("classes.collections.notYet")}
            action={() => downloadCollection(id, row.id)}
          >
            {t("classes.collections.download")}
          </AtOnce>
          <Button {...IN_ROW} danger onClick={() => openDialog(remove(row))}>
            {t("ui.delete")}
          </Button>
        </div>
      ),
    },
  ];
  const add = (
    <div className="inline">
      <Button onClick={() => openDialog(<Collect collect={begin} />)}>{t("classes.collections.add")}</Button>
      <AtOnce type="primary" action={() => begin()}>
        {t("classes.collections.now")}
      </AtOnce>
    </div>
  );
  return (
    <Listing
      query={query}
      icon={InboxOutlined}
      emptyTitle={t("classes.collections.empty")}
      intro={t("classes.collections.emptyText")}
      add={add}
    >
      {(rows) => (
        <Table label={t("classes.tab.collections")} rows={rows.toReversed()} rowKey={byId} columns={columns} />
      )}
    </Listing>
  );
}
