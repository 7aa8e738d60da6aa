import {
  CheckCircleFilled,
  ClockCircleOutlined,
  PauseCircleOutlined,
  PlayCircleOutlined,
  QuestionCircleOutlined,
  StopOutlined,
  SyncOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { t } from "i18next";
import { Link } from "react-router";
import { partAsked } from "../containers/asked";
import { ServerLink } from "../containers/marks";
import { formatMore } from "../i18n/format";
import { formatDuration } from "../i18n/times";
import { nowMs } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Progress } from "../ui/Progress";
import { type Look, Status } from "../ui/Status";
import type { Run, Sweep, Task } from "./queries";
import "../containers/containers.css";
import "./tasks.css";

const LOOKS: Record<Task["state"], Look> = {
  queued: { tone: "quiet", icon: ClockCircleOutlined },
  starting: { tone: "accent", icon: SyncOutlined },
  running: { tone: "accent", icon: PlayCircleOutlined },
  cancelling: { tone: "accent", icon: PauseCircleOutlined },
  succeeded: { tone: "good", icon: CheckCircleFilled },
  failed: { tone: "bad", icon: WarningFilled },
  cancelled: { tone: "quiet", icon: StopOutlined },
  unknown: { tone: "warning", icon: QuestionCircleOutlined },
};

export function TaskState({ state }: { state: Task["state"] }) {
  return <Status {...LOOKS[state]}>{t(`tasks.state.${state}`)}</Status>;
}

/** A run that has stopped may have finished, been cancelled or given way. Its reason says which. */
export function RunState({ run: { state } }: { run: Run }) {
  if (state !== "stopping" && state !== "stopped") return <TaskState state={state} />;
  return <Status {...LOOKS[state === "stopped" ? "cancelled" : "cancelling"]}>{t(`tasks.runState.${state}`)}</Status>;
}

export function NameLink({ to, name }: { to: string; name: string }) {
  return (
    <Link className="row-link" to={to}>
      <Clip text={name} />
    </Link>
  );
}

/** A row has room for one name. The task's page names the others. */
export function FirstServer({ task }: { task: Task }) {
  if (task.servers < 2 || !task.server_name) return <ServerLink container={task} />;
  return (
    <span className="first-server">
      <ServerLink container={task} />
      <span className="quiet">{formatMore(task.servers - 1)}</span>
    </span>
  );
}

export function sizeText(task: Task) {
  const size = partAsked(task) ?? t("overview.gpus", { count: task.gpus });
  return task.servers > 1 ? t("tasks.onServers", { size, servers: task.servers }) : size;
}

export const parameterText = (parameters: [string, string][]) => parameters.map((pair) => pair.join("=")).join(" ");

/** It counts on while there is no end. */
export function Duration({ from, to }: { from: string | null; to: string | null }) {
  const text = nowMs.use((now) => from && formatDuration(((to ? Date.parse(to) : now) - Date.parse(from)) / 1000));
  return text ? <time>{text}</time> : <None />;
}

const IN_ORDER = ["succeeded", "failed", "cancelled", "running", "queued"] as const;

export function SweepProgress({ sweep: { counts, total } }: { sweep: Sweep }) {
  const ended = counts.succeeded + counts.failed + counts.cancelled;
  const present = IN_ORDER.filter((state) => counts[state] > 0);
  const text = t("tasks.sweep.ended", { ended, total });
  return (
    <div className="sweep-progress">
      <div role="progressbar" aria-label={text} aria-valuenow={ended} aria-valuemax={total}>
        {present.map((state) => (
          <i key={state} data-state={state} data-tone={LOOKS[state].tone} style={{ flexGrow: counts[state] }} />
        ))}
      </div>
      <p>
        {present.map((state) => (
          <Status key={state} {...LOOKS[state]}>
            {t(`tasks.sweep.count.${state}`, { tasks: counts[state] })}
          </Status>
        ))}
        <span className="quiet end push">{text}</span>
      </p>
    </div>
  );
}

/** While it runs under a time limit, with a bar for how much of that is gone. */
export function TimeTaken({ task: { started_at, ended_at, state, time_limit_s } }: { task: Task }) {
  const taken = <Duration from={started_at} to={ended_at} />;
  const limitS = state === "running" && time_limit_s;
  const takenS = nowMs.use((now) => (limitS && started_at ? (now - Date.parse(started_at)) / 1000 : 0));
  if (!limitS) return taken;
  const label = t("tasks.ofLimit", { limit: formatDuration(limitS) });
  return (
    <div title={label}>
      <Progress label={label} done={takenS} total={limitS}>
        {taken}
      </Progress>
    </div>
  );
}
