import { type PointerEvent, useState } from "react";
import { useTranslation } from "react-i18next";
import { topFor } from "../history/scale";
import { formatCount } from "../i18n/format";
import { stepsByKeys } from "../ui/keyboard";
import { formatDay } from "./format";
import type { Figures, Report } from "./queries";

export type Series = { label: string; of: (figures: Figures) => number | null };

/** The first series is drawn pale, and the second in front of it. */
type Props = { title: string; days: Report["days"]; series: Series[]; format: (value: number) => string };

export function DayChart({ title, days, series, format }: Props) {
  const { t } = useTranslation();
  const [pointed, setPointed] = useState<number | null>(null);
  const values = series.map(({ of }) => days.map(({ figures }) => figures && of(figures)));
  const most = Math.max(0, ...values.flat().map((value) => value ?? 0));
  const top = topFor(Math.max(most, 0.1));
  const shown = Math.min(pointed ?? days.length, days.length - 1);
  const ends = [...new Set([days[0], days[days.length >> 1], days.at(-1)])];
  function point({ clientX, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointed(Math.max(0, Math.floor(((clientX - left) / width) * days.length)));
  }
  return (
    <figure className="panel day-chart">
      <figcaption>
        <h2>{title}</h2>
        <time className="quiet">{formatDay(days[shown]?.day ?? "")}</time>
        {series.map(({ label }, place) => {
          const value = values[place]?.[shown];
          return (
            <span key={label} className="day-key" data-front={place === series.length - 1}>
              <span className="quiet">{label}</span>
              {value == null ? <span className="quiet">{t("ui.unknown")}</span> : <strong>{format(value)}</strong>}
            </span>
          );
        })}
      </figcaption>
      <div className="day-scale quiet" aria-hidden>
        {[top, top / 2, 0].map((mark) => (
          <span key={mark}>{formatCount(mark)}</span>
        ))}
      </div>
      <div
        className="day-bars"
        role="img"
        aria-label={t("usage.chartSummary", { title, most: format(most) })}
        onPointerMove={point}
        onPointerLeave={() => setPointed(null)}
        {...stepsByKeys(pointed, days.length, setPointed)}
      >
        {days.map(({ day }, index) => (
          <div key={day} data-pointed={index === pointed}>
            {series.map(({ label }, place) => (
              <span
                key={label}
                data-front={place === series.length - 1}
                style={{ height: `${(100 * (values[place]?.[index] ?? 0)) / top}%` }}
              />
            ))}
          </div>
        ))}
      </div>
      <div className="day-names quiet" aria-hidden>
        {ends.map((end) => end && <span key={end.day}>{formatDay(end.day)}</span>)}
      </div>
    </figure>
  );
}
