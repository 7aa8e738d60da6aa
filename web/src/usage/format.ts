import { locale } from "../i18n/language";
import type { Figures } from "./queries";

export const formatAmount = new Intl.NumberFormat(locale, { minimumFractionDigits: 2, maximumFractionDigits: 2 })
  .format;

export const formatPart = new Intl.NumberFormat(locale, { style: "percent" }).format;

export const moneyIn = (currency: string) => new Intl.NumberFormat(locale, { style: "currency", currency }).format;

// A day has no time zone, and `Date` reads it as midnight in UTC.
const day = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric", timeZone: "UTC" });
export const formatDay = (isoDay: string) => day.format(new Date(isoDay));

export const takenHours = (figures: Figures) => figures.allocated_gpu_hours + figures.outside_gpu_hours;
