import { BulbOutlined } from "@ant-design/icons";
import { t } from "i18next";
import { formatShare } from "../i18n/format";
import { locale } from "../i18n/language";
import { translated } from "../i18n/sentences";
import { formatDuration } from "../i18n/times";
import { Bar } from "../ui/figures";
import { Status } from "../ui/Status";
import type { Run, Task } from "./queries";

const number = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 }).format;
const gib = (mib: number) => t("containers.size.gib", { gib: Number((mib / 1024).toFixed(mib < 1024 ? 2 : 1)) });

type Figure = { label: string; used: number | null; given: number | null; format: (value: number) => string };

type Read = (run: Run) => number | null | undefined;

/** Of a task on several servers, the member that came nearest to its own limit. */
function figuresOf(task: Task, runs: Run[]): Figure[] {
  const over = (choose: typeof Math.max) => (read: Read) => {
    const known = runs.flatMap((run) => read(run) ?? []);
    return known.length > 0 && known.length === runs.length ? choose(...known) : null;
  };
  const [most, least] = [over(Math.max), over(Math.min)];
  function fullest(used: Read, given: Read) {
    if (most(used) === null || !least(given)) return { used: most(used), given: least(given) };
    const pairs = runs.map((run) => ({ used: Number(used(run)), given: Number(given(run)) }));
    return pairs.reduce((one, other) => (other.used / other.given > one.used / one.given ? other : one));
  }
  const took = ({ started_at, ended_at }: Run) =>
    started_at && ended_at ? (Date.parse(ended_at) - Date.parse(started_at)) / 1000 : null;
  const figures: Figure[] = [
    {
      label: t("tasks.used.gpu"),
      used: most(({ used }) => used?.mean.gpu_percent),
      given: 100,
      format: (percent) => formatShare(Math.round(percent) / 100),
    },
    {
      label: t("tasks.used.gpuMemory"),
      ...fullest(
        ({ used }) => used?.peak.gpu_memory_mib,
        ({ given }) => given?.gpu_memory_mib,
      ),
      format: gib,
    },
    {
      label: t("tasks.used.cpus"),
      ...fullest(
        ({ used }) => used?.mean.cpus,
        ({ given }) => given?.cpus,
      ),
      format: number,
    },
    {
      label: t("tasks.used.memory"),
      ...fullest(
        ({ used }) => used?.peak.memory_mib,
        ({ given }) => given?.memory_mib,
      ),
      format: gib,
    },
    { label: t("tasks.used.time"), used: most(took), given: task.time_limit_s, format: formatDuration },
  ];
  return figures.slice(task.gpus > 0 ? 0 : 2);
}

/** What an ended task used against what it asked for, and what to ask for next time. */
export function Used({ task }: { task: Task }) {
  const runs = task.runs.filter(({ attempt }) => attempt === task.attempt);
  if (!runs.some(({ used }) => used) && task.advice.length === 0 && !task.no_advice) return null;
  return (
    <section className="panel task-used" aria-label={t("tasks.used.title")}>
      <h2>{t("tasks.used.title")}</h2>
      <dl>
        {figuresOf(task, runs).map(({ label, used, given, format }) => (
          <div key={label}>
            <dt className="quiet">{label}</dt>
            <dd>
              {used === null ? (
                <span className="quiet">{t("tasks.used.unmeasured")}</span>
              ) : (
                <strong>{format(used)}</strong>
              )}{" "}
              {!!given && (
                <span className="quiet">
                  {t(used === null ? "tasks.used.given" : "load.of", { limit: format(given) })}
                </span>
              )}
              {used !== null && !!given && <Bar percent={Math.min(100, (100 * used) / given)} />}
            </dd>
          </div>
        ))}
      </dl>
      {task.advice.map(({ field, text }) => (
        <Status key={field} tone="accent" icon={BulbOutlined}>
          {translated(text)}
        </Status>
      ))}
      {task.no_advice && <p className="quiet">{translated(task.no_advice)}</p>}
    </section>
  );
}
