// The hub writes a time within a sentence in one of a few fixed ways. Here those are put into the reader's format.

import { locale } from "./language";

const DATE = String.raw`\d{4}-\d\d-\d\d`;
const CLOCK = String.raw`\d\d:\d\d`;
const WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)";
// Each takes the words around it too, or a date in someone's name for a thing would be rewritten.
const IN_A_ZONE = new RegExp(
  String.raw`\b${WEEKDAY} (${DATE}) (${CLOCK})(?: to (?:${WEEKDAY} (${DATE}) )?(${CLOCK}))?(?= \([\w/+-]+\))`,
  "g",
);
const IN_UTC = new RegExp(String.raw`\b(${DATE}) (${CLOCK})(?::\d\d)? UTC(?![\w+-])`, "g");
const LAST_DAY = new RegExp(`(?<=, weekly until )${DATE}`, "g");

const day = { year: "numeric", month: "short", day: "numeric" } as const;
const minute = { ...day, hour: "numeric", minute: "2-digit" } as const;
const onReadersClock = new Intl.DateTimeFormat(locale, { ...minute, timeZoneName: "short" });
// A booking keeps to the clocks of its own zone, so its figures are read as UTC and written as UTC.
const onItsOwnClock = new Intl.DateTimeFormat(locale, { ...minute, weekday: "short", timeZone: "UTC" });
const dayAlone = new Intl.DateTimeFormat(locale, { ...day, timeZone: "UTC" });

const at = (date: string, clock: string) => new Date(`${date}T${clock}Z`);

export function withReadersDates(text: string) {
  try {
    return text
      .replace(IN_A_ZONE, (_, date, clock, endDate, endClock) =>
        endClock
          ? onItsOwnClock.formatRange(at(date, clock), at(endDate ?? date, endClock))
          : onItsOwnClock.format(at(date, clock)),
      )
      .replace(IN_UTC, (_, date, clock) => onReadersClock.format(at(date, clock)))
      .replace(LAST_DAY, (date) => dayAlone.format(at(date, "00:00")));
  } catch {
    return text; // it only looked like a date
  }
}
