import { CalendarOutlined, PlusOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { formatList } from "../i18n/format";
import { IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Refusal } from "../ui/Refusal";
import { byId, type Column, Table } from "../ui/Table";
import { AddLesson } from "./dialogs";
import { type Lesson, lessonsQuery, removeLesson, skipLesson, useClassId } from "./queries";
import { formatClock, formatLesson } from "./times";

export function Timetable() {
  const { t } = useTranslation();
  const id = useClassId();
  const query = useQuery({
    ...lessonsQuery(id),
    select: (all) => all.filter(({ ends_at, state }) => Date.parse(ends_at) > Date.now() && state !== "cancelled"),
  });
  const restore = useMutation({ mutationFn: (lesson: Lesson) => skipLesson(id, lesson.id, false) });
  const confirm = (key: "skip" | "removeOnce" | "removeWeekly", lesson: Lesson) => (
    <Button
      {...IN_ROW}
      danger={key !== "skip"}
      onClick={() =>
        openDialog(
          <Confirm
            title={t(`classes.timetable.${key}Title`, { when: formatLesson(lesson) })}
            verb={t(`classes.timetable.${key}`)}
            action={() => (key === "skip" ? skipLesson(id, lesson.id, true) : removeLesson(id, lesson.id))}
          >
            {t("classes.timetable.cost")}
          </Confirm>,
        )
      }
    >
      {t(`classes.timetable.${key}`)}
    </Button>
  );
  const columns: Column<Lesson>[] = [
    {
      key: "when",
      title: t("classes.timetable.when"),
      card: "bare",
      cell: (row) => <span className={row.state === "booked" ? "row-name" : "quiet"}>{formatLesson(row)}</span>,
    },
    {
      key: "start",
      title: t("classes.timetable.start"),
      width: 160,
      cell: (row) =>
        row.state === "booked"
          ? formatClock(row.holds_from)
          : t(`classes.timetable.${row.state === "lapsed" ? "lapsed" : "skipped"}`),
    },
    { key: "gpus", title: t("classes.field.gpus"), width: 120, cell: ({ gpus }) => gpus },
    {
      key: "servers",
      title: t("servers.title"),
      card: "wide",
      cell: ({ servers }) => <Clip text={formatList(servers)} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 260,
      end: true,
      card: "bare",
      cell: (row) => (
        <div className="actions">
          {row.state === "booked" ? (
            row.weekly && confirm("skip", row)
          ) : (
            <Button {...IN_ROW} onClick={() => restore.mutate(row)}>
              {t("classes.timetable.restore")}
            </Button>
          )}
          {confirm(row.weekly ? "removeWeekly" : "removeOnce", row)}
        </div>
      ),
    },
  ];
  const add = (
    <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => openDialog(<AddLesson id={id} />)}>
      {t("classes.lesson.add")}
    </Button>
  );
  return (
    <Loaded query={query}>
      {(rows) =>
        rows.length > 0 ? (
          <>
            <div className="inline push">{add}</div>
            <Refusal error={restore.error} />
            <Table label={t("classes.tab.timetable")} rows={rows} rowKey={byId} columns={columns} />
          </>
        ) : (
          <Notice icon={CalendarOutlined} title={t("classes.noLesson")} text={t("classes.timetable.emptyText")}>
            {add}
          </Notice>
        )
      }
    </Loaded>
  );
}
