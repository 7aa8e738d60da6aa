import type { Locale } from "antd/es/locale";
import i18next from "i18next";
import { initReactI18next } from "react-i18next";
import { type Language, language, locale } from "./language";

export type Words = { messages: object; components?: Locale };

const WORDS: Record<Language, () => Promise<Words>> = {
  en: () => import("./en"),
  "zh-Hant": () => import("./zh-Hant"),
  "zh-Hans": () => import("./zh-Hans"),
};

/** Ant Design's own words. It has the English ones built in. */
export let componentWords: Locale | undefined;

export async function loadLanguage() {
  document.documentElement.lang = language;
  const { messages, components } = await WORDS[language]();
  componentWords = components;
  await i18next.use(initReactI18next).init({
    // Only the plurals follow it. Chinese has none, but a `_one` message names its server where `_other` counts them.
    lng: "en",
    resources: { en: { translation: messages } },
    // React escapes text itself; escaping here too would show `&lt;` in a name.
    interpolation: { escapeValue: false },
  });
  i18next.services.formatter?.addCached("number", (_, options) => new Intl.NumberFormat(locale, options).format);
}
