import { useQuery } from "@tanstack/react-query";
import { lazy } from "react";
import { useTranslation } from "react-i18next";
import { useParams } from "react-router";
import { Pull } from "../containers/marks";
import { MoveHomeOffer } from "../homes/MoveHomeOffer";
import { History } from "../log/History";
import { ReasonAlert } from "../queue/outlook";
import { SimulatedMark } from "../servers/marks";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { AttemptsTab } from "./AttemptsTab";
import { TaskActions } from "./actions";
import { TaskState } from "./marks";
import { OutputsTab } from "./OutputsTab";
import { hasEnded, sweepQuery, type Task, taskQuery } from "./queries";
import { TaskFacts } from "./TaskFacts";
import { TaskLog } from "./TaskLog";
import { Used } from "./Used";

const LoadTab = lazy(() => import("./LoadTab"));

function Summary({ task }: { task: Task }) {
  return (
    <>
      <TaskFacts task={task} />
      {hasEnded(task) && <Used task={task} />}
      <TaskLog task={task} />
    </>
  );
}

const HistoryTab = ({ task }: { task: Task }) => <History about={task.id} />;

function TaskView({ task }: { task: Task }) {
  const { t } = useTranslation();

  const sweep = useQuery({ ...sweepQuery(task.sweep_id ?? ""), enabled: !!task.sweep_id }).data;
  const tabs = [
    { key: "summary", label: t("containers.summary"), Body: Summary },
    { key: "outputs", label: t("tasks.outputs.title"), Body: OutputsTab },
    ...(task.runs.length > 0 ? [{ key: "attempts", label: t("tasks.attempts"), Body: AttemptsTab }] : []),
    ...(task.state === "running" ? [{ key: "load", label: t("load.title"), Body: LoadTab }] : []),
    { key: "history", label: t("log.history"), Body: HistoryTab },
  ];
  return (
    <Page
      title={task.name}
      parent={sweep ? { to: `/sweeps/${sweep.id}`, title: sweep.name } : { to: "/tasks", title: t("tasks.title") }}
      beside={
        <>
          <TaskState state={task.state} />
          {task.attempt > 1 && <span className="badge">{t("tasks.attemptNumber", { attempt: task.attempt })}</span>}
          <SimulatedMark simulated={task.simulated} />
        </>
      }
      actions={<TaskActions task={task} />}
    >
      {task.pull ? (
        <div className="panel pull-panel">
          <Pull {...task.pull} />
        </div>
      ) : (
        <ReasonAlert work={task} failed={task.state === "failed"} />
      )}
      <MoveHomeOffer code={task.reason_code} reason={task.reason} owner={task.owner} />
      <PageTabs tabs={tabs} given={{ task }} />
    </Page>
  );
}

export default function TaskPage() {
  const { t } = useTranslation();
  const { id = "" } = useParams();
  return (
    <Loaded query={useQuery(taskQuery(id))} parent={{ to: "/tasks", title: t("tasks.title") }}>
      {(task) => <TaskView key={id} task={task} />}
    </Loaded>
  );
}
