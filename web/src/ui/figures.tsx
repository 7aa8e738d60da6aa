import { t } from "i18next";
import type { CSSProperties } from "react";
import { formatPercent } from "../i18n/format";
import type { Tone } from "./Status";

/** For percentages and degrees alike. It judges the value as shown, so "70.00%" is never green. */
export function loadTone(value: number): Tone {
  const shown = Number(value.toFixed(2));
  return shown >= 80 ? "bad" : shown >= 70 ? "warning" : "good";
}

export function Unknown() {
  return <span data-tone="bad">{t("ui.unknown")}</span>;
}

/** Stands for what does not apply, as against what could not be read. */
export function None() {
  return <span className="quiet none">{t("ui.none")}</span>;
}

export function Figure({ value, format }: { value: number | null; format: (value: number) => string }) {
  return value === null ? <Unknown /> : format(value);
}

export function Bar({ percent }: { percent: number }) {
  return <span className="meter-bar" style={{ "--filled": `${percent}%` } as CSSProperties} />;
}

export function Meter({ percent }: { percent: number | null }) {
  if (percent === null) return <Unknown />;
  return (
    <span className="meter" data-tone={loadTone(percent)}>
      <span className="meter-number">{formatPercent(percent)}</span>
      <Bar percent={percent} />
    </span>
  );
}
