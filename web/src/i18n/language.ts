import { createSavedStore } from "../ui/store";

export const LANGUAGES = {
  en: { name: "English", readBy: /^en\b/i, usualLocale: "en" },
  "zh-Hant": { name: "繁體中文", readBy: /^zh-(Hant|TW|HK|MO)\b/i, usualLocale: "zh-TW" },
  "zh-Hans": { name: "简体中文", readBy: /^zh\b/i, usualLocale: "zh-CN" },
};
export type Language = keyof typeof LANGUAGES;
export const EVERY_LANGUAGE = Object.keys(LANGUAGES) as Language[];

const saved = createSavedStore<Language>("gpuyard.language");
// Chromium on Linux can give "en-US@posix", which `Intl` refuses.
const preferred = navigator.languages.map((tag) => tag.replace(/@.*/, ""));
const languageOf = (tag: string) => EVERY_LANGUAGE.find((each) => LANGUAGES[each].readBy.test(tag));

/** null follows the browser. */
export const languageChoice = EVERY_LANGUAGE.find((each) => each === saved.get()) ?? null;
export const language = languageChoice ?? preferred.map(languageOf).find(Boolean) ?? "en";
const { usualLocale } = LANGUAGES[language];

/** For numbers and dates. English also stands in for the languages that are lacking, whose formats stay. */
export const locale = preferred.find((tag) => (languageOf(tag) ?? "en") === language) ?? usualLocale;
/** For what `Intl` puts into words, such as "3 minutes ago", which must be in the language of the text around it. */
export const wordsLocale = languageOf(locale) ? locale : usualLocale;

/** By a reload, since formats are made once, and rows are kept from being drawn again. */
export function chooseLanguage(choice: Language | null) {
  saved.set(choice);
  location.reload();
}
