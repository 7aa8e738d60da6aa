import cronstrue from "cronstrue";
import "cronstrue/locales/zh_CN";
import "cronstrue/locales/zh_TW";
import { LANGUAGES, language } from "./language";

/** In English it is the hub's explanation, which the CLI prints too. */
export function cronInWords(cron: string, explanation: string) {
  if (language === "en") return explanation;
  const [, , day, , weekday] = cron.split(" ");
  try {
    const words = cronstrue.toString(cron, {
      locale: LANGUAGES[language].usualLocale.replace("-", "_"),
      use24HourTimeFormat: true,
      verbose: /^[\d,]+ [\d,]+ /.test(cron), // a time of day needs its "every day"
      // Either day will do, as in Debian's cron, unless one of them begins with a star.
      logicalAndDayFields: [day, weekday].some((field) => field?.startsWith("*")),
    });
    return words.replaceAll(", ", "，");
  } catch {
    return explanation;
  }
}
