import { t } from "i18next";
import { split } from "shlex";
import { gridLine } from "../api/rules";

export type Shape = "" | "grid" | "list";

const NAMED = /^([A-Za-z_]\w*)\s*[=:]\s*(.*)$/s;

const linesOf = (typed: string) =>
  typed
    .split("\n")
    .map((text, index) => ({ text: text.trim(), line: index + 1 }))
    .filter(({ text }) => text && !text.startsWith("#"));

function once<Value>(pairs: (readonly [string, Value])[]) {
  const twice = pairs.find(([name], index) => pairs.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(t("tasks.form.twice", { name: twice[0] }));
  return Object.fromEntries(pairs);
}

/** A line for each parameter: `lr = 0.1, 0.01`, with or without the brackets of YAML. */
function parseGrid(typed: string) {
  return once(
    linesOf(typed).map(({ text, line }) => {
      const parameter = gridLine(text);
      if (!parameter) throw new Error(t("tasks.form.notAGridLine", { line }));
      return parameter;
    }),
  );
}

/** A line for each task: `lr=0.1 seed=1`. */
function parseList(typed: string) {
  return linesOf(typed).map(({ text, line }) => {
    const fault = new Error(t("tasks.form.notAListLine", { line }));
    let words: string[];
    try {
      words = split(text.replace(/,\s+(?=\w+=)(?=(?:[^"']|"[^"]*"|'[^']*')*$)/g, " "));
    } catch {
      throw fault;
    }
    return once(
      words.map((word) => {
        const [, name, value = ""] = word.match(NAMED) ?? [];
        if (!name) throw fault;
        return [name, value] as const;
      }),
    );
  });
}

/** Not within single quotes, where braces are more often a program's, as in awk '{print}'. */
export const placeholdersIn = (command = "") => [
  ...new Set([...command.replace(/'[^']*'/g, "").matchAll(/(?<!\$)\{([A-Za-z_]\w*)\}/g)].map(([, name]) => name)),
];

export function parseSweep(shape: Shape, typed = "") {
  const grid = shape === "grid" ? parseGrid(typed) : {};
  const tasks = shape === "list" ? parseList(typed) : [];
  const names = Object.keys(tasks[0] ?? grid);
  if (names.length === 0) throw new Error(t("ui.required"));
  const count = tasks.length || Object.values(grid).reduce((product, values) => product * values.length, 1);
  return { grid, tasks, names, count };
}
