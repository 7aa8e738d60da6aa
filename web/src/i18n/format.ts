import { t } from "i18next";
import { locale, wordsLocale } from "./language";

const twoDecimals = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
const number = (options: Intl.NumberFormatOptions) => new Intl.NumberFormat(locale, options);

const fixed = number(twoDecimals);
const oneDecimal = number({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const percent = number({ style: "percent", ...twoDecimals });
const ungrouped = number({ useGrouping: false, maximumFractionDigits: 0 });
const celsius = number({ style: "unit", unit: "celsius" });
const kilobytes = number({ style: "unit", unit: "kilobyte", maximumSignificantDigits: 3 });
const megabytes = number({ style: "unit", unit: "megabyte", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const gigabytes = number({ style: "unit", unit: "gigabyte", ...twoDecimals });
const dateTime = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "medium" });
const dateMinute = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat(wordsLocale, { numeric: "always" });

export const formatCount = number({}).format;
export const formatMore = number({ signDisplay: "always" }).format;
export const formatDecimal = fixed.format;
export const formatList = (items: (string | null)[]) => items.join(t("ui.comma"));
export const formatPercent = (value: number) => percent.format(value / 100);
export const formatShare = number({ style: "percent", maximumFractionDigits: 1 }).format;
export const formatMib = (mib: number) => ungrouped.format(mib);
export const formatMibAsGib = (mib: number) => fixed.format(mib / 1024);
export const formatCelsius = (degrees: number) => celsius.format(degrees);
export const formatTime = (time: string) => dateTime.format(new Date(time));
export const formatMinute = (time: string) => dateMinute.format(new Date(time));

/** In powers of ten, as Docker gives sizes. */
export const formatBytes = (bytes: number) =>
  bytes < 1e9 ? megabytes.format(bytes / 1e6) : gigabytes.format(bytes / 1e9);

export const formatFileBytes = (bytes: number) =>
  bytes < 1e3 ? `${bytes} B` : bytes < 1e6 ? kilobytes.format(bytes / 1e3) : formatBytes(bytes);

/** In powers of two, as `df -h` and the doctor's findings give them. `Intl` knows no such unit. */
export function formatDiskBytes(bytes: number): string {
  if (bytes < 2 ** 20) return `${Math.ceil(bytes / 2 ** 10)} KiB`;
  return bytes < 2 ** 30 ? `${ungrouped.format(bytes / 2 ** 20)} MiB` : `${oneDecimal.format(bytes / 2 ** 30)} GiB`;
}

const UNITS_S = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
] as const;

export function formatAge(time: string, nowMs: number): string {
  // The browser's clock may be behind the hub's, and nothing shown here lies in the future.
  const ageS = Math.max(0, (nowMs - Date.parse(time)) / 1000);
  const [unit, lengthS] = UNITS_S.find(([, lengthS]) => ageS >= lengthS) ?? ["second", 1];
  return relative.format(-Math.floor(ageS / lengthS), unit);
}
