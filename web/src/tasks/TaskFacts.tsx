import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { join } from "shlex";
import { ServerLink } from "../containers/marks";
import { MountsFact } from "../homes/MountsFact";
import { formatCount, formatList, formatMibAsGib } from "../i18n/format";
import { formatDuration, formatMoment } from "../i18n/times";
import { PoolFact } from "../pools/marks";
import { Age } from "../ui/Age";
import { Fact, Facts } from "../ui/Facts";
import { None } from "../ui/figures";
import { parameterText, sizeText, TimeTaken } from "./marks";
import { type Task, taskQuery } from "./queries";

const MOST_NAMED = 5;

function TaskLink({ id }: { id: string }) {
  return (
    <div>
      <Link to={`/tasks/${id}`}>{useQuery(taskQuery(id)).data?.name ?? id}</Link>
    </div>
  );
}

function Servers({ task }: { task: Task }) {
  const { t } = useTranslation();
  const placed = task.runs.filter((run) => run.attempt === task.attempt && run.server_id);
  if (placed.length < 2) return <ServerLink container={task} />;
  return (
    <>
      {placed.slice(0, MOST_NAMED).map(({ id, server_id, server_name }) => (
        <div key={id}>
          <ServerLink container={{ assigned_server_id: server_id, server_name }} />
        </div>
      ))}
      {placed.length > MOST_NAMED && t("overview.more", { count: placed.length - MOST_NAMED })}
    </>
  );
}

/** What was left at its default is left out. */
export function TaskFacts({ task }: { task: Task }) {
  const { t } = useTranslation();
  const { command, time_limit_s, memory_mib, after } = task;
  const variables = Object.keys(task.env).filter((name) => !name.startsWith("GPUYARD_PARAM_"));
  const turn = [task.urgent && t("tasks.field.urgent"), task.preemptible && t("tasks.field.preemptible")];
  return (
    <Facts>
      <Fact label={t("containers.field.image")} wide>
        {task.image}
      </Fact>
      <Fact label={t("containers.size.part")}>{formatList([sizeText(task), ...task.gpu_models])}</Fact>
      <Fact label={t("containers.field.server")}>
        <Servers task={task} />
      </Fact>
      <PoolFact work={task} />
      <Fact label={t("containers.field.owner")}>{task.owner}</Fact>
      <Fact label={t("containers.field.command")} wide>
        {command ? <code>{join(command)}</code> : t("containers.imageCommand")}
      </Fact>
      <Fact label={t("tasks.field.submitted")}>
        <Age time={task.created_at} />
      </Fact>
      <Fact label={t("tasks.field.duration")}>
        <TimeTaken task={task} />
      </Fact>
      <Fact label={t("containers.field.timeLimit")}>{time_limit_s ? formatDuration(time_limit_s) : <None />}</Fact>
      {task.parameters && (
        <Fact label={t("tasks.field.parameters")} wide>
          <code>{parameterText(Object.entries(task.parameters))}</code>
        </Fact>
      )}
      {task.exit_code !== null && <Fact label={t("containers.field.exitCode")}>{task.exit_code}</Fact>}
      {task.code_id && <Fact label={t("tasks.field.folder")}>{t("tasks.folderSent")}</Fact>}
      {task.project_name && <Fact label={t("projects.field")}>{task.project_name}</Fact>}
      {(task.priority !== 0 || turn.some(Boolean)) && (
        <Fact label={t("tasks.field.priority")}>{[String(task.priority), ...turn].filter(Boolean).join(" · ")}</Fact>
      )}
      {task.retries > 0 && <Fact label={t("tasks.field.retries")}>{task.retries}</Fact>}
      {task.start_at && <Fact label={t("tasks.field.startAt")}>{formatMoment(task.start_at)}</Fact>}
      {after.length > 0 && (
        <Fact label={t("tasks.field.after")}>
          {after.slice(0, MOST_NAMED).map((id) => (
            <TaskLink key={id} id={id} />
          ))}
          {after.length > MOST_NAMED && t("overview.more", { count: after.length - MOST_NAMED })}
        </Fact>
      )}
      {task.cpus && <Fact label={t("containers.field.cpus")}>{formatCount(task.cpus)}</Fact>}
      {memory_mib && (
        <Fact label={t("containers.field.memory")}>{t("servers.host.gib", { gib: formatMibAsGib(memory_mib) })}</Fact>
      )}
      {variables.length > 0 && (
        <Fact label={t("containers.field.environment")}>
          <code>{variables.join(" ")}</code>
        </Fact>
      )}
      <MountsFact container={task} />
    </Facts>
  );
}
