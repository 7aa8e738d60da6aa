import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { translated } from "../i18n/sentences";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { byId, type Column, Table } from "../ui/Table";
import { Duration, RunState } from "./marks";
import type { Run, Task } from "./queries";

export function AttemptsTab({ task }: { task: Task }) {
  const { t } = useTranslation();
  const columns: Column<Run>[] = [
    { key: "attempt", title: t("tasks.field.attempt"), width: 80, cell: ({ attempt }) => attempt },
    { key: "rank", title: t("tasks.field.rank"), width: 80, cell: ({ rank }) => rank },
    {
      key: "state",
      title: t("containers.field.state"),
      card: "bare",
      cell: (run) => (
        <div className="container-state task-state">
          <RunState run={run} />
          <span className="quiet">{translated(run.reason)}</span>
        </div>
      ),
    },
    {
      key: "server",
      title: t("containers.field.server"),
      width: "12%",
      cell: ({ server_id, server_name }) =>
        server_name ? (
          <Link to={`/servers/${server_id}`}>
            <Clip text={server_name} />
          </Link>
        ) : (
          <None />
        ),
    },
    {
      key: "started",
      title: t("containers.field.started"),
      width: 128,
      cell: ({ started_at }) => (started_at ? <Age time={started_at} /> : <None />),
    },
    {
      key: "duration",
      title: t("tasks.field.duration"),
      width: 104,
      cell: (run) => <Duration from={run.started_at} to={run.ended_at} />,
    },
    { key: "exit", title: t("containers.field.exitCode"), width: 84, cell: ({ exit_code }) => exit_code ?? <None /> },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 80,
      end: true,
      card: "corner",
      cell: ({ server_id, attempt, rank }) =>
        server_id && (
          <div className="actions">
            <Link className="row-action" to={`?attempt=${attempt}&member=${rank}`}>
              {t("ui.log.title")}
            </Link>
          </div>
        ),
    },
  ];
  const runs = task.runs.toSorted((a, b) => b.attempt - a.attempt || a.rank - b.rank);
  const shown = columns.filter(({ key }) => key !== "rank" || task.servers > 1);
  return <Table label={t("tasks.attempts")} rows={runs} rowKey={byId} columns={shown} />;
}
