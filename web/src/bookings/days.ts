import { locale } from "../i18n/language";
import type { Occurrence } from "./queries";

export const DAY_MINUTES = 24 * 60;
export const USUAL_START_HOUR = 9;
const LEAST_MINUTES = 30; // so that a block has room for a line of text

/** By the calendar, since a day on which the clocks change does not last 24 hours. */
export const daysAfter = (day: Date, days: number, hour = 0) =>
  new Date(day.getFullYear(), day.getMonth(), day.getDate() + days, hour);

// Monday is 1 and Sunday 7. Firefox does not tell.
const FIRST_DAY = (new Intl.Locale(locale) as { getWeekInfo?(): { firstDay: number } }).getWeekInfo?.().firstDay ?? 1;

export const weekStartOf = (day: Date) => daysAfter(day, -((day.getDay() + 7 - FIRST_DAY) % 7));

export const minutesOf = (moment: Date) => moment.getHours() * 60 + moment.getMinutes();

/** As a `datetime-local` field holds it. */
export function onTheClock(moment: Date | string, timeZone?: string) {
  const format = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "short", timeZone });
  return format.format(new Date(moment)).replace(" ", "T");
}

export const dayText = (day: Date) => onTheClock(day).slice(0, 10);

export type Block = { occurrence: Occurrence; from: number; to: number; lane: number; lanes: number };

/** The parts of the occurrences that fall on a day, in minutes on the clock. Those that overlap stand side by side. */
export function blocksOf(day: Date, occurrences: Occurrence[]): Block[] {
  const next = daysAfter(day, 1);
  const blocks = occurrences.flatMap((occurrence) => {
    const [start, end] = [new Date(occurrence.starts_at), new Date(occurrence.ends_at)];
    if (end <= day || start >= next) return [];
    const from = Math.min(start < day ? 0 : minutesOf(start), DAY_MINUTES - LEAST_MINUTES);
    const to = Math.max(end >= next ? DAY_MINUTES : minutesOf(end), from + LEAST_MINUTES);
    return [{ occurrence, from, to, lane: 0, lanes: 1 }];
  });
  let touching: Block[] = [];
  for (const block of blocks.sort((a, b) => a.from - b.from || b.to - a.to)) {
    const open = touching.filter(({ to }) => to > block.from);
    while (open.some(({ lane }) => lane === block.lane)) block.lane += 1;
    touching = open.length > 0 ? [...touching, block] : [block];
    const lanes = 1 + Math.max(...touching.map(({ lane }) => lane));
    for (const each of touching) each.lanes = lanes;
  }
  return blocks;
}

const format = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(locale, options);
const longDay = format({ year: "numeric", month: "short", day: "numeric" });

export const formatHour = format({ hour: "numeric" }).format;
export const formatDay = format({ weekday: "short", month: "short", day: "numeric" }).format;
export const formatWeek = (weekStart: Date) => longDay.formatRange(weekStart, daysAfter(weekStart, 6));
