import { CalendarOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { formatList } from "../i18n/format";
import { formatClock } from "../i18n/times";
import { IN_ROW } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { AddButton, Listing } from "../ui/Listing";
import { byId, type Column, Table } from "../ui/Table";
import { AddLesson } from "./dialogs";
import { type Lesson, lessonsQuery, removeLesson, skipLesson, useClassId } from "./queries";
import { formatLesson } from "./times";

export function Timetable() {
  const { t } = useTranslation();
  const id = useClassId();
  const query = useQuery({
    ...lessonsQuery(id),
    select: (all) => all.filter(({ ends_at, state }) => Date.parse(ends_at) > Date.now() && state !== "cancelled"),
  });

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
            <AtOnce {...IN_ROW} action={() => skipLesson(id, row.id, false)}>
              {t("classes.timetable.restore")}
            </AtOnce>
          )}
          {confirm(row.weekly ? "removeWeekly" : "removeOnce", row)}
        </div>
      ),
    },
  ];
  const add = <AddButton dialog={<AddLesson id={id} />}>{t("classes.lesson.add")}</AddButton>;
  return (
    <Listing
      query={query}
      icon={CalendarOutlined}
      emptyTitle={t("classes.noLesson")}
      intro={t("classes.timetable.intro")}
      add={add}
    >
      {(rows) => <Table label={t("classes.tab.timetable")} rows={rows} rowKey={byId} columns={columns} />}
    </Listing>
  );
}
