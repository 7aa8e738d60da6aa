import { useTranslation } from "react-i18next";
import { locale } from "../i18n/language";
import { nowMs } from "../ui/Age";
import type { Lesson } from "./queries";

const clock = new Intl.DateTimeFormat(locale, { timeStyle: "short" });
const dayAndClock = new Intl.DateTimeFormat(locale, {
  weekday: "short",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const formatClock = (time: string) => clock.format(new Date(time));
export const formatMoment = (time: string) => dayAndClock.format(new Date(time));
export const formatLesson = ({ starts_at, ends_at }: Lesson) =>
  dayAndClock.formatRange(new Date(starts_at), new Date(ends_at));

/** From when its notebooks start. */
export const useUnderWay = (lesson: Lesson | null) =>
  nowMs.use((now) => !!lesson && Date.parse(lesson.holds_from) <= now && now < Date.parse(lesson.ends_at));

export function useLessonText(lesson: Lesson | null) {
  const { t } = useTranslation();
  const begun = nowMs.use((now) => !!lesson && Date.parse(lesson.starts_at) <= now);
  return lesson && t(`classes.${begun ? "lessonNow" : "lessonNext"}`, { when: formatLesson(lesson) });
}
