import { t } from "i18next";
import { locale } from "./language";

const DAY_MS = 86_400_000;
const clock = { hour: "numeric", minute: "2-digit" } as const;
const today = new Intl.DateTimeFormat(locale, clock);
const thisWeek = new Intl.DateTimeFormat(locale, { weekday: "short", ...clock });
const anyDay = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric", ...clock });
const inFull = new Intl.DateTimeFormat(locale, { weekday: "short", month: "short", day: "numeric", ...clock });

export const TIME_ZONE = today.resolvedOptions().timeZone;

export const formatClock = (time: string | number) => today.format(new Date(time));
export const formatDayAndClock = (time: string) => inFull.format(new Date(time));
export const formatSpan = (start: string, end: string) => inFull.formatRange(new Date(start), new Date(end));

/** Without the day, if it has only one. */
export function formatClocks(start: string, end: string) {
  const [from, to] = [new Date(start), new Date(end)];
  return from.toDateString() === to.toDateString() ? today.formatRange(from, to) : formatSpan(start, end);
}

/** With no more of the date than it takes to tell it from today. */
export function formatMoment(time: string) {
  const moment = new Date(time);
  if (moment.toDateString() === new Date().toDateString()) return today.format(moment);
  const aheadMs = moment.getTime() - Date.now();
  return (aheadMs > 0 && aheadMs < 6 * DAY_MS ? thisWeek : anyDay).format(moment);
}

const UNITS_S = { d: 86_400, h: 3600, m: 60, s: 1 };
type Unit = keyof typeof UNITS_S;

export function partsOf(seconds: number) {
  let left = Math.max(0, Math.floor(seconds));
  return (Object.keys(UNITS_S) as Unit[]).map((unit) => {
    const amount = Math.floor(left / UNITS_S[unit]);
    left -= amount * UNITS_S[unit];
    return { unit, amount };
  });
}

/** In its largest unit and the next. */
export function formatDuration(seconds: number) {
  const parts = partsOf(seconds);
  const first = parts.findIndex(({ unit, amount }) => amount > 0 || unit === "s");
  return parts
    .slice(first, first + 2)
    .filter(({ amount }, index) => amount > 0 || index === 0)
    .map(({ unit, amount }) => t(`ui.unit.${unit}`, { amount }))
    .join(" ");
}
