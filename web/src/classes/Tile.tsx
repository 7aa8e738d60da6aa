import { ExportOutlined } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { ContainerState } from "../containers/marks";
import { formatDecimal, formatMibAsGib } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { formatClock } from "../i18n/times";
import { CodeSheet } from "../session/CodeSheet";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { Bar, loadTone } from "../ui/figures";
import { RowMenu } from "../ui/RowMenu";
import { Extend } from "./dialogs";
import { type Class, restart, type Student, stop } from "./queries";

type Props = { own: Class; student: Student; remove: () => Promise<unknown> };

function Use({
  label,
  used,
  limit,
  text,
}: {
  label: string;
  used?: number | null;
  limit?: number | null;
  text: (used: number) => string;
}) {
  const { t } = useTranslation();
  const known = typeof used === "number";
  const percent = known && limit ? Math.min(100, (100 * used) / limit) : null;
  return (
    <>
      <span className="quiet">{label}</span>
      <span className="meter" data-tone={loadTone(percent ?? 0)}>
        {percent !== null && <Bar percent={percent} />}
      </span>
      <span className={known ? "end" : "end quiet"}>{known ? text(used) : t("ui.unknown")}</span>
    </>
  );
}

function Menu({ own: { id }, student, remove }: Props) {
  const { t } = useTranslation();
  const { username: name, notebook } = student;
  const usernames = [name];
  const isUp = notebook.state !== "stopped" && notebook.state !== "failed";
  const confirm = (key: "restart" | "stop" | "replace" | "remove", action: () => Promise<unknown>) => ({
    label: t(`classes.${key}.verb`),
    danger: key === "replace" || key === "remove",
    dialog: (
      <Confirm title={t(`classes.${key}.one`, { name })} verb={t(`classes.${key}.verb`)} action={action}>
        {t(`classes.${key}.cost`)}
      </Confirm>
    ),
  });
  const choices = [
    (isUp || !!notebook.runs_until) && confirm("restart", () => restart(id, { usernames })),
    {
      label: t(`classes.${isUp ? "extend" : "start"}.verb`),
      dialog: <Extend id={id} username={name} starts={!isUp} />,
    },
    isUp && confirm("stop", () => stop(id, { usernames })),
    { label: t("classes.newCode"), dialog: <CodeSheet userIds={[student.id]} forgotten /> },
    {},
    !!notebook.container_id && confirm("replace", () => restart(id, { usernames, fresh: true })),
    confirm("remove", remove),
  ];
  return <RowMenu name={name} choices={choices} />;
}

export function Tile(props: Props) {
  const { t } = useTranslation();
  const { username, full_name, disabled, notebook, load, limits, opened_at, handout_problem } = props.student;
  const { state, runs_until, open_path } = notebook;
  const { lesson } = props.own;
  const running = state === "running";
  const blockedBy = notebook.simulated && t("ports.simulated");
  const since = lesson && runs_until === lesson.ends_at ? Date.parse(lesson.holds_from) : 0;
  const isHere = opened_at && Date.parse(opened_at) >= since;
  const aside = disabled
    ? t("classes.board.disabled")
    : runs_until && runs_until !== lesson?.ends_at
      ? t("classes.board.until", { time: formatClock(runs_until) })
      : running && !isHere && t("classes.board.unopened");
  const why = translated(notebook.reason ?? handout_problem);
  return (
    <li className="panel" data-state={state} aria-label={username}>
      {full_name && <Clip className="row-name" text={full_name} />}
      <div className="tile-actions">
        <Clip className={full_name ? "quiet" : "row-name"} text={username} />
        {running && open_path && (
          <Action
            {...IN_ROW}
            {...(!blockedBy && { href: open_path, target: "_blank" })}
            aria-label={t("classes.board.open", { name: username })}
            icon={<ExportOutlined aria-hidden />}
            blockedBy={blockedBy}
          />
        )}
        <Menu {...props} />
      </div>
      <div className="tile-state">
        <ContainerState container={{ state, deleting: false }} />
        {aside && <Clip className="quiet" text={aside} />}
      </div>
      {running ? (
        <div className="tile-use">
          <Use
            label={t("classes.board.gpu")}
            used={load?.gpu_memory_mib}
            limit={limits?.gpu_memory_mib}
            text={(mib) => t("classes.board.gib", { gib: formatMibAsGib(mib) })}
          />
          <Use label={t("classes.board.cpu")} used={load?.cpus} limit={limits?.cpus} text={formatDecimal} />
        </div>
      ) : (
        <p className="quiet" title={why ?? undefined}>
          {why}
        </p>
      )}
    </li>
  );
}
