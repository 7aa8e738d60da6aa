// The hub and its agents write English. Here their sentences are recognised, and said again in the reader's language.

import { withReadersDates } from "./dates";
import { language } from "./language";

type Template = { parts: string[]; translation: string; weight: number; isSentence: boolean };
type Match = { text: string; weight: number };

const MOST_CHARACTERS = 2000;
const MOST_SENTENCES = 12;
const MOST_REMEMBERED = 5000;
// Words of the hub's that are not known, as against a time or a figure. Half a sentence is worse than an English one.
const PROSE = /[a-z]{2} [a-z]{2}/;

let exact = new Map<string, string>();
let templates: Template[] = [];
const remembered = new Map<string, string>();

/** In a key, `{}` stands for a value. A translation has `{0}` for one as it is, and `{+0}` for the hub's own words. */
function learn(catalogue: Record<string, string>) {
  exact = new Map(Object.entries(catalogue));
  templates = [...exact]
    .map(([key, translation]) => ({
      parts: key.split("{}"),
      translation,
      weight: key.replaceAll("{}", "").length,
      isSentence: /\.$|^[A-Z].*: \{\}$/.test(key),
    }))
    .sort((one, other) => other.weight - one.weight);
}

/**
 * The catalogue is fetched beside the scripts, and the first drawing does not wait for it. Each answer of the hub does,
 * so no sentence shows in English first. If it cannot be had, they stay English.
 */
export const sentencesLearnt =
  language !== "en" &&
  fetch(new URL(`./sentences/${language}.json`, import.meta.url))
    .then((answer) => answer.json())
    .then(learn, console.error);

/** Nothing where the text can be cut in two ways, as when a name holds " of ": the wrong cut would tear it apart. */
function valuesOf(text: string, parts: string[]) {
  const [first = "", last = ""] = [parts[0], parts.at(-1)];
  if (parts.length === 1) return text === first ? [] : undefined;
  if (!text.startsWith(first) || !text.endsWith(last)) return;
  const whole = text.slice(first.length, text.length - last.length);
  const between = parts.slice(1, -1);
  const values: string[] = [];
  let from = 0;
  for (const part of between) {
    const at = whole.indexOf(part, from + 1);
    if (at < 0) return;
    values.push(whole.slice(from, at));
    from = at + part.length;
  }
  values.push(whole.slice(from));
  const couldCutLater = between.some((part, index) => (part + values[index + 1]).slice(1, -1).includes(part));
  return couldCutLater || values.includes("") ? undefined : values;
}

function match(text: string, onlySentences: boolean): Match | undefined {
  for (const { parts, translation, weight, isSentence } of templates) {
    const values = (isSentence || !onlySentences) && valuesOf(text, parts);
    if (!values) continue;
    let isWhole = true;
    const said = translation.replace(/\{(\+?)(\d)\}/g, (_, own, at) => {
      const value = values[at] ?? "";
      const filled = own ? translatedPhrase(value) : value;
      if (own && filled === value && PROSE.test(value)) isWhole = false;
      return filled;
    });
    if (!isWhole) continue;
    return {
      text: said,
      // "Note: {}" claims all that follows, or a sentence in someone's note would be taken for the hub's.
      weight: parts.at(-1) === "" ? text.length : weight,
    };
  }
}

/** A full stop may end a sentence or stand in a name, so of all the ways to divide it, the one that explains most. */
function bySentences(text: string) {
  const pieces = text.split(/(?<=\.) /);
  if (pieces.length > MOST_SENTENCES) return text;
  const best: Match[] = [];
  for (let from = pieces.length - 1; from >= 0; from--) {
    for (let to = from + 1; to <= pieces.length; to++) {
      const english = pieces.slice(from, to).join(" ");
      const found = match(english, true) ?? (to === from + 1 && { text: english, weight: 0 });
      const rest = best[to] ?? { text: "", weight: 0 };
      if (!found || found.weight + rest.weight < (best[from]?.weight ?? 0)) continue;
      const space = rest.text && !found.text.endsWith("。") ? " " : "";
      best[from] = { text: found.text + space + rest.text, weight: found.weight + rest.weight };
    }
  }
  return best[0]?.text ?? text;
}

/** For what the hub wrote, and never for a user's own text. A sentence that is not known stays English. */
export function translated<Text extends string | null | undefined | false>(text: Text): Text | string {
  if (!text || text.length > MOST_CHARACTERS) return text;
  if (templates.length === 0) return withReadersDates(text);
  if (remembered.size > MOST_REMEMBERED) remembered.clear();
  const said = remembered.get(text) ?? bySentences(withReadersDates(text));
  remembered.set(text, said);
  return said;
}

/** For a part of a sentence, such as "is offline". */
export const translatedPhrase = (text: string): string =>
  text.endsWith(".") ? translated(text) : (match(text, false)?.text ?? text);

/** For a text that gpuyard comes with and an admin can rewrite, such as a template's description. */
export const translatedIfUnchanged = (text: string) => exact.get(text) ?? text;
