import { nowMs } from "../ui/Age";
import type { Lesson } from "./queries";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndClock = new Intl.DateTimeFormat(undefined, {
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
