import { CalendarOutlined, ClockCircleOutlined, PauseCircleOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { join } from "shlex";
import { Whose } from "../containers/Whose";
import { cronInWords } from "../i18n/cron";
import { formatTime } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { formatMoment } from "../i18n/times";
import { HistoryAction } from "../log/History";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { NoneYet } from "./NoneYet";
import { deleteSchedule, pauseSchedule, type Schedule, schedulesQuery } from "./queries";

function Actions({ schedule: { id, name, owner, paused, last_task_id } }: { schedule: Schedule }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const confirm = () =>
    openDialog(
      <Confirm title={t("containers.deleteTitle", { name })} verb={t("ui.delete")} action={() => deleteSchedule(id)}>
        <Whose owner={owner} />
        {t("tasks.schedule.deleteCost")}
      </Confirm>,
    );
  return (
    <div className="actions">
      {last_task_id && (
        <Link className="row-action" to={`/tasks/${last_task_id}`}>
          {t("tasks.schedule.last")}
        </Link>
      )}
      {can("schedule.change") && (
        <>
          <AtOnce {...IN_ROW} action={() => pauseSchedule(id, !paused)}>
            {paused ? t("tasks.schedule.resume") : t("tasks.schedule.pause")}
          </AtOnce>
          <Action {...IN_ROW} danger onClick={confirm}>
            {t("ui.delete")}
          </Action>
        </>
      )}
      <HistoryAction title={name} about={id} />
    </div>
  );
}

export function SchedulesTab() {
  const { t } = useTranslation();
  const { can } = useSession();
  const columns: Column<Schedule>[] = [
    {
      key: "name",
      title: t("containers.field.name"),
      width: "14%",
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    {
      key: "command",
      title: t("containers.field.command"),
      width: "19%",
      card: "wide",
      cell: ({ command, image }) => <Clip className="mono" text={command ? join(command) : (image ?? "")} />,
    },
    {
      key: "when",
      title: t("tasks.schedule.when"),
      card: "wide",
      cell: ({ explanation, cron, time_zone }) => (
        <div className="inline">
          {cronInWords(cron, explanation)}
          <span className="quiet">{time_zone}</span>
          <code className="badge">{cron}</code>
        </div>
      ),
    },
    {
      key: "next",
      title: t("tasks.schedule.next"),
      width: "15%",
      card: "wide",
      sortBy: ({ next_at }) => (next_at ? Date.parse(next_at) : null),
      cell: ({ next_at, problem }) => (
        <>
          <Status tone={next_at ? "accent" : "quiet"} icon={next_at ? ClockCircleOutlined : PauseCircleOutlined}>
            {next_at ? <time title={formatTime(next_at)}>{formatMoment(next_at)}</time> : t("tasks.schedule.paused")}
          </Status>
          {problem && <p data-tone="warning">{translated(problem)}</p>}
        </>
      ),
    },
    { key: "owner", title: t("containers.field.owner"), width: "8%", cell: ({ owner }) => <Clip text={owner} /> },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 264,
      end: true,
      card: "bare",
      cell: (schedule) => <Actions schedule={schedule} />,
    },
  ];
  const shown = columns.filter(({ key }) => key !== "owner" || can("everyone.manage"));
  return (
    <Loaded query={useQuery(schedulesQuery)}>
      {(schedules) =>
        schedules.length > 0 ? (
          <Table label={t("tasks.tab.schedules")} rows={schedules} rowKey={byId} columns={shown} />
        ) : (
          <NoneYet sort="schedules" icon={CalendarOutlined} />
        )
      }
    </Loaded>
  );
}
