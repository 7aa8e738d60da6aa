import { t } from "i18next";
import { partsOf, UNITS_S } from "../i18n/times";

/** `NAME=value` lines, as they stand in a `.env` file or a shell script. */
export function parseEnvironment(typed = ""): Record<string, string> {
  const pairs = typed.split("\n").flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const [, name, value = ""] = line.trim().match(/^(?:export\s+)?([^\s=]+)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error(t("containers.form.notAVariable", { line: index + 1 }));
    return [[name, value.replace(/^(["'])(.*)\1$/, "$2")]];
  });
  return Object.fromEntries(pairs);
}

/** A form rule that shows the parser's own sentence. */
export const parsesWith = (parse: (typed?: string) => unknown) => ({
  validator: async (_rule: unknown, typed?: string) => void parse(typed),
});

const CLOCK = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/;
const AMOUNT = /(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*/g;

/** `90m`, `1h 30m`, `1:30:00` or `2-00:00:00`, in seconds. `90` and `1:30` could each mean two things. */
export function parseDuration(typed = ""): number | undefined {
  const text = typed.trim().toLowerCase();
  if (!text) return undefined;
  const [clock, d = 0, h, m, s] = text.match(CLOCK) ?? [];
  const spelt = clock ? `${d}d${h}h${m}m${s}s` : text;
  const seconds = [...spelt.matchAll(AMOUNT)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * UNITS_S[unit[0] as keyof typeof UNITS_S],
    0,
  );
  if (spelt.replace(AMOUNT, "") || seconds < 1) throw new Error(t("containers.form.notADuration"));
  return Math.round(seconds);
}

export const typedDuration = (seconds: number | null) =>
  partsOf(seconds ?? 0)
    .flatMap(({ unit, amount }) => (amount ? `${amount}${unit}` : []))
    .join(" ");

const UNITS_MIB = { m: 1, g: 1024, t: 1024 ** 2 };

/** `16`, `16G`, `16GB` and `16GiB` are the same, and `512M` is half of `1`. */
export function parseMib(typed = ""): number | undefined {
  if (!typed.trim()) return undefined;
  const [, amount, unit = "g"] = typed.toLowerCase().match(/^\s*(\d*\.?\d+)\s*(?:([mgt])i?b?)?\s*$/) ?? [];
  const mib = Math.round(Number(amount) * UNITS_MIB[unit as keyof typeof UNITS_MIB]);
  if (!(mib >= 1)) throw new Error(t("containers.form.notASize"));
  return mib;
}

export const typedGb = (mib?: number | null) => (mib ? (mib % 256 ? `${mib}M` : String(mib / 1024)) : undefined);
