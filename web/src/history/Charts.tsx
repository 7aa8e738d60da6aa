import { t } from "i18next";
import { useMemo, useState } from "react";
import { formatCelsius } from "../i18n/format";
import { locale } from "../i18n/language";
import { Plot } from "./Plot";
import { DAY_S, FIGURES, type FigureName, type History } from "./queries";

const percent = new Intl.NumberFormat(locale, { style: "percent" });
const number = new Intl.NumberFormat(locale, { maximumFractionDigits: 2 });
const dates = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(locale, options);
const second = dates({ timeStyle: "medium" });
const minute = dates({ month: "short", day: "numeric", hour: "numeric", minute: "numeric" });
const day = dates({ dateStyle: "medium", timeZone: "UTC" });

const formatShare = (value: number) => percent.format(value / 100);
const formatPower = (watts: number) =>
  watts < 1000
    ? t("history.watts", { number: Math.round(watts) })
    : t("history.kilowatts", { number: number.format(watts / 1000) });

/** An axis runs from 0 to at least `leastTop`, so that a small wobble does not look like a swing. */
const AXES: Record<FigureName, { format: (value: number) => string; leastTop: number }> = {
  gpu_percent: { format: formatShare, leastTop: 100 },
  memory_percent: { format: formatShare, leastTop: 100 },
  temperature_c: { format: (degrees) => formatCelsius(Math.round(degrees)), leastTop: 100 },
  power_w: { format: formatPower, leastTop: 100 },
};

export default function Charts({ history, ofGpu }: { history: History; ofGpu: boolean }) {
  const { start, step_s, gpu_percent } = history;
  const [pointed, setPointed] = useState<number | null>(null);
  const timesS = useMemo(
    () => Array.from({ length: gpu_percent.length }, (_, step) => Date.parse(start) / 1000 + step * step_s),
    [start, step_s, gpu_percent.length],
  );
  const clock = step_s < 60 ? second : step_s < DAY_S ? minute : day;
  return (
    <div className="charts">
      {FIGURES.map((name) => {
        const { format, leastTop } = AXES[name];
        const title = ofGpu ? t(`history.ofGpu.${name}`) : t(`history.ofMany.${name}`);
        const values = history[name];
        const known = values.filter((value) => value !== null);
        // The last step may have only just begun.
        const shown = pointed ?? values.length - (values.at(-1) === null ? 2 : 1);
        const [value, atS] = [values[shown], timesS[shown]];
        const summary = known.length
          ? t("history.summary", { title, least: format(Math.min(...known)), most: format(Math.max(...known)) })
          : title;
        return (
          <figure key={name} className="panel chart">
            <figcaption>
              <span className="clip">{title}</span>
              {pointed !== null && atS !== undefined && <time className="quiet">{clock.format(atS * 1000)}</time>}
              {value == null ? <span className="quiet">{t("ui.unknown")}</span> : <strong>{format(value)}</strong>}
            </figcaption>
            <Plot
              label={summary}
              timesS={timesS}
              values={values}
              format={format}
              leastTop={leastTop}
              onPoint={setPointed}
            />
            {known.length === 0 && <p className="quiet">{t("history.empty")}</p>}
          </figure>
        );
      })}
    </div>
  );
}
