// What a form must know as it is typed in. tests/web/test_rules.py holds this and the Python to one table of cases,
// and runs this file alone, so it imports nothing. What cannot be read is null.

export const MAX_FILE_MIB = 10;
export const MAX_CODE_BYTES = 500e6;
export const MAX_CODE_FILES = 50_000;
export const MOST_ON_A_GPU = 20;
const USUAL_ON_A_GPU = 4;

export const studentsOnAGpu = (students: number, gpus: number) =>
  Math.min(MOST_ON_A_GPU, Math.max(USUAL_ON_A_GPU, gpus ? Math.ceil(students / gpus) : 0));

const UNITS_S: [RegExp, number][] = [
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86_400],
  [/^(w|weeks?)$/, 7 * 86_400],
  [/^(y|years?)$/, 365 * 86_400],
];
const TERM = /(\d*\.?\d+)\s*([a-z]+)\s*/g;

export function spanS(typed: string) {
  const text = typed.trim().toLowerCase();
  const [clock, d = 0, h, m, s] = text.match(/^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/) ?? [];
  const spelt = clock ? `${d}d${h}h${m}m${s}s` : text;
  const seconds = [...spelt.matchAll(TERM)].reduce(
    (sum, [, amount, unit = ""]) => sum + Number(amount) * Number(UNITS_S.find(([words]) => words.test(unit))?.[1]),
    0,
  );
  return !spelt || spelt.replace(TERM, "") || Number.isNaN(seconds) ? null : Math.round(seconds);
}

const UNITS_MIB = { m: 1, g: 1024, t: 1024 ** 2 };

export function memoryMib(typed: string) {
  const [, amount, unit] = typed.toLowerCase().match(/^\s*(\d*\.?\d+)\s*([mgt])i?b?\s*$/) ?? [];
  return unit ? Math.round(Number(amount) * UNITS_MIB[unit as keyof typeof UNITS_MIB]) : null;
}

export function gridLine(typed: string): [string, string[]] | null {
  const [, name, listed = ""] = typed.trim().match(/^([^\s=:]+)\s*[=:]\s*(.*)$/s) ?? [];
  const values = [...`${listed.replace(/^\[(.*)\]$/s, "$1")},`.matchAll(/\s*("[^"]*"|'[^']*'|[^,]*?)\s*,/gs)].map(
    ([, value = ""]) => value,
  );
  return name && values.every(Boolean) ? [name, values.map((value) => value.replace(/^(["'])(.*)\1$/s, "$2"))] : null;
}
