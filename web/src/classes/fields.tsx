import { useQuery } from "@tanstack/react-query";
import { Button, Form, Input, Select } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../api/client";
import { MOST_ON_A_GPU } from "../api/rules";
import { TIME_ZONE } from "../i18n/times";
import { templatesQuery } from "../templates/queries";

const USUAL_LESSON_MS = 2 * 3_600_000;
const PARTS = Array.from({ length: MOST_ON_A_GPU }, (_, index) => index + 1);

export type LessonValues = { day: string; from: string; until: string; weekly_until?: string };

export function lessonOf({ day, from, until, weekly_until }: LessonValues): Schemas["NewLesson"] {
  const nextDay = new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10);
  // Not whenever it ends before it begins: that is more often a slip between AM and PM.
  const passesMidnight = until === "00:00" || (from >= "18:00" && until <= "06:00");
  return {
    start: `${day}T${from}`,
    end: `${passesMidnight ? nextDay : day}T${until}`,
    time_zone: TIME_ZONE,
    weekly_until: weekly_until || null,
  };
}

function lessonNow() {
  const onTheClock = (ms: number) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString();
  const [start, end] = [onTheClock(Date.now()), onTheClock(Date.now() + USUAL_LESSON_MS)];
  return { day: start.slice(0, 10), from: start.slice(11, 16), until: end.slice(11, 16) };
}

export const useTemplates = () => useQuery({ ...templatesQuery, select: (all) => all.filter(({ port }) => port) });

export function NotebookFields({ templateHint }: { templateHint?: string }) {
  const { t } = useTranslation();
  const { data: templates = [] } = useTemplates();
  return (
    <div className="field-pair">
      <Form.Item
        name="template_id"
        label={t("classes.field.template")}
        extra={templateHint}
        rules={[{ required: true }]}
      >
        <Select options={templates.map(({ id, name }) => ({ value: id, label: name }))} />
      </Form.Item>
      <Form.Item name="students_per_gpu" label={t("classes.field.part")}>
        <Select options={PARTS.map((count) => ({ value: count, label: t("classes.part", { count }) }))} />
      </Form.Item>
    </div>
  );
}

/** `place` is its index in the Form.List `lessons`. */
export function LessonFields({ place, children }: { place?: number; children?: ReactNode }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance();
  const at = place === undefined ? [] : ["lessons", place];
  const beginNow = () =>
    form.setFields(Object.entries(lessonNow()).map(([name, value]) => ({ name: [...at, name], value, errors: [] })));
  const field = (name: keyof LessonValues, type: string, required = true) => (
    <Form.Item
      name={place === undefined ? name : [place, name]}
      label={t(`classes.lesson.${name}`)}
      rules={[{ required }]}
    >
      <Input type={type} />
    </Form.Item>
  );
  return (
    <div className="lesson-fields">
      <Button onClick={beginNow}>{t("classes.lesson.now")}</Button>
      {field("day", "date")}
      {field("from", "time")}
      {field("until", "time")}
      {field("weekly_until", "date", false)}
      {children}
    </div>
  );
}
