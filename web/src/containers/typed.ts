import { t } from "i18next";
import { memoryMib, spanS } from "../api/rules";
import { partsOf } from "../i18n/times";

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

export function parseDuration(typed = ""): number | undefined {
  if (!typed.trim()) return undefined;
  const seconds = spanS(typed);
  if (!seconds) throw new Error(t("containers.form.notADuration"));
  return seconds;
}

export const typedDuration = (seconds: number | null) =>
  partsOf(seconds ?? 0)
    .flatMap(({ unit, amount }) => (amount ? `${amount}${unit}` : []))
    .join(" ");

/** The field is labelled GiB, so there a number needs no unit. */
export function parseMib(typed = ""): number | undefined {
  if (!typed.trim()) return undefined;
  const mib = memoryMib(typed) ?? memoryMib(`${typed}G`);
  if (!mib) throw new Error(t("containers.form.notASize"));
  return mib;
}

export const typedGib = (mib?: number | null) => (mib ? (mib % 256 ? `${mib}M` : String(mib / 1024)) : undefined);
