import { theme } from "antd";
import { useEffect, useRef, useState } from "react";
import uPlot from "uplot";
import { locale } from "../i18n/language";
import { stepsByKeys } from "../ui/keyboard";
import "uplot/dist/uPlot.min.css";
import { DAY_S } from "./queries";
import { topFor } from "./scale";

type Props = {
  label: string;
  timesS: number[];
  values: (number | null)[];
  format: (value: number) => string;
  leastTop: number;
  /** Drawn as a dashed line. */
  limit?: number | null;
  onPoint: (step: number | null) => void;
};

const dates = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(locale, options);
const TICKS = [
  [28 * DAY_S, dates({ month: "short" })],
  [DAY_S, dates({ month: "short", day: "numeric" })],
  [60, dates({ timeStyle: "short" })],
  [0, dates({ timeStyle: "medium" })],
] as const;

/** uPlot's own go from 1 minute to 5, which leaves a small chart of 5 minutes with one label. */
const TICKS_APART_S = [
  ...[1, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 20, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 4, 6, 8, 12].map((hours) => hours * 3600),
  ...[1, 2, 3, 5, 7, 10, 15, 30, 60, 90, 120, 180, 365].map((days) => days * DAY_S),
];

function timeLabels(_plot: uPlot, timesS: number[], _axis: number, _space: number, apartS: number) {
  const clock = TICKS.find(([leastS]) => apartS >= leastS)?.[1];
  return timesS.map((atS) => clock?.format(atS * 1000) ?? "");
}

/** A line needs two ends, so a figure between two gaps is drawn as a dot. */
function loneSteps(plot: uPlot) {
  const values = Array.from(plot.data[1] ?? []);
  return values.flatMap((value, step) =>
    value != null && values[step - 1] == null && values[step + 1] == null ? [step] : [],
  );
}

export function Plot({ label, timesS, values, format, leastTop, limit = null, onPoint }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [step, setStep] = useState<number | null>(null);
  const { colorPrimaryText, colorTextSecondary, colorBorderSecondary, fontFamily } = theme.useToken().token;

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const axis = { stroke: colorTextSecondary, font: `11px ${fontFamily}`, ticks: { show: false } };
    const made = new uPlot(
      {
        ...size(),
        padding: [8, 28, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false, y: false }, points: { size: 6 }, sync: { key: "history" } },
        scales: { y: { range: (_plot, _least, most) => [0, topFor(Math.max(leastTop, most ?? 0))] } },
        axes: [
          { ...axis, size: 24, space: 88, incrs: TICKS_APART_S, grid: { show: false }, values: timeLabels },
          {
            ...axis,
            size: 54,
            grid: { stroke: colorBorderSecondary, width: 1 },
            splits: (_plot, _axis, _bottom, top) => [0, top / 2, top],
            values: (_plot, splits) => splits.map(format),
          },
        ],
        series: [
          {},
          {
            stroke: colorPrimaryText,
            fill: `${colorPrimaryText}1a`,
            width: 1.5,
            points: { show: false, size: 4, fill: colorPrimaryText, filter: loneSteps },
          },
          { stroke: colorTextSecondary, width: 1, dash: [5, 4], points: { show: false } },
        ],
        hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
      },
      [[], [], []],
      element,
    );
    const observer = new ResizeObserver(() => made.setSize(size()));
    observer.observe(element);
    setPlot(made);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [colorPrimaryText, colorTextSecondary, colorBorderSecondary, fontFamily, format, leastTop, onPoint]);

  useEffect(() => plot?.setData([timesS, values, timesS.map(() => limit)]), [plot, timesS, values, limit]);

  function point(to: number | null) {
    setStep(to);
    plot?.setCursor({ left: to === null ? -1 : plot.valToPos(timesS[to] ?? 0, "x"), top: 0 });
  }

  return (
    <div ref={frame} className="plot" role="img" aria-label={label} {...stepsByKeys(step, timesS.length, point)} />
  );
}
