import { useTranslation } from "react-i18next";
import { formatSpan } from "../i18n/times";
import { nowMs } from "../ui/Age";
import type { Lesson } from "./queries";

export const formatLesson = ({ starts_at, ends_at }: Lesson) => formatSpan(starts_at, ends_at);

/** From when its notebooks start. */
export const useUnderWay = (lesson: Lesson | null) =>
  nowMs.use((now) => !!lesson && Date.parse(lesson.holds_from) <= now && now < Date.parse(lesson.ends_at));

export function useLessonText(lesson: Lesson | null) {
  const { t } = useTranslation();
  const begun = nowMs.use((now) => !!lesson && Date.parse(lesson.starts_at) <= now);
  return lesson && t(`classes.${begun ? "lessonNow" : "lessonNext"}`, { when: formatLesson(lesson) });
}
