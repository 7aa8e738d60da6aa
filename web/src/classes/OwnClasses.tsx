import { ExportOutlined, PlayCircleOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { translated } from "../i18n/sentences";
import { formatClock } from "../i18n/times";
import { Action } from "../ui/Action";
import { Refusal } from "../ui/Refusal";
import { type Class, classesQuery, isComing, type Notebook, startOwn } from "./queries";
import { useLessonText } from "./times";
import "./classes.css";

function OwnButton({ id, notebook }: { id: string; notebook: Notebook }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const start = useMutation({ mutationFn: () => startOwn(id) });
  const path = notebook.state === "running" && !notebook.simulated && notebook.open_path;
  // This same tab goes on, since a pop-up blocker would stop one that opened so long after the click.
  useEffect(() => void (start.isSuccess && path && navigate(path)), [start.isSuccess, path, navigate]);
  const look = { type: "primary", size: "large" } as const;
  if (notebook.state === "running" || notebook.state === "unknown") {
    const blockedBy = !path && (translated(notebook.reason) ?? t("ports.simulated"));
    return (
      <Action
        {...look}
        {...(path && { href: path, target: "_blank" })}
        icon={<ExportOutlined aria-hidden />}
        blockedBy={blockedBy}
      >
        {t("classes.own.open")}
      </Action>
    );
  }
  const coming = isComing(notebook) || start.isPending;
  return (
    <>
      <Action {...look} icon={<PlayCircleOutlined aria-hidden />} loading={coming} onClick={() => start.mutate()}>
        {coming ? t(`classes.own.${notebook.state === "stopping" ? "stopping" : "starting"}`) : t("classes.own.start")}
      </Action>
      <Refusal error={start.error} />
    </>
  );
}

function Card({ own, notebook }: { own: Class; notebook: Notebook }) {
  const { t } = useTranslation();
  const lessonText = useLessonText(own.lesson);
  return (
    <section className="panel own-class" aria-label={own.name}>
      <header>
        <h2>{own.name}</h2>
        <p>{lessonText ?? t("classes.noLesson")}</p>

        <p className="quiet" aria-live="polite">
          {notebook.state === "running" && notebook.runs_until
            ? t("classes.own.until", { time: formatClock(notebook.runs_until) })
            : translated(notebook.reason)}{" "}
          {notebook.simulated && t("ports.simulated")}
        </p>
      </header>
      <div className="stack">
        <OwnButton id={own.id} notebook={notebook} />
      </div>
      <footer className="quiet">{t("classes.own.folder", { folder: own.folder })}</footer>
    </section>
  );
}

export function useOwnClasses() {
  const { data = [], isPending } = useQuery(classesQuery);
  const next = ({ lesson }: Class) => (lesson ? Date.parse(lesson.starts_at) : Number.MAX_VALUE);
  return { own: data.filter(({ notebook }) => notebook).toSorted((a, b) => next(a) - next(b)), isPending };
}

/** For each class that this user attends, its one button. */
export function OwnClasses() {
  const { own } = useOwnClasses();
  if (own.length === 0) return null;
  return (
    <div className="own-classes">
      {own.map((each) => each.notebook && <Card key={each.id} own={each} notebook={each.notebook} />)}
    </div>
  );
}
