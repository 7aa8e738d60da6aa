import { WarningFilled } from "@ant-design/icons";
import { type CSSProperties, type MouseEvent, useState } from "react";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { formatClocks } from "../i18n/times";
import { type Block, blocksOf, DAY_MINUTES, daysAfter, dayText, formatDay, formatHour, minutesOf } from "./days";
import type { Occurrence } from "./queries";
import "./bookings.css";

const HOURS = [...Array(24).keys()];
const FIRST_HOUR_IN_SIGHT = 7.5;
const ANY_DAY = new Date(2001, 0, 1);

const part = (minutes: number) => `${(100 * minutes) / DAY_MINUTES}%`;

function Booked({ block, onOpen }: { block: Block; onOpen: (occurrence: Occurrence) => void }) {
  const { t } = useTranslation();
  const { occurrence, from, to, lane, lanes } = block;
  const { name, holder, gpus, state, yours, problem } = occurrence;
  const place = { "--top": part(from), "--height": part(to - from), "--lane": lane, "--lanes": lanes };
  const given = state === "skipped" || state === "lapsed";
  const whose = [t("bookings.gpus", { count: gpus }), ...(holder === name ? [] : [holder])].join(" · ");
  return (
    <button
      type="button"
      className={`booked ${given ? "given-up" : state === "over" ? "over" : yours ? "yours" : ""}`}
      style={place as CSSProperties}
      title={[name, formatClocks(occurrence.starts_at, occurrence.ends_at), whose].join("\n")}
      onClick={() => onOpen(occurrence)}
    >
      <b>
        {problem && <WarningFilled aria-label={translated(problem)} data-tone="warning" />} {name}
      </b>
      <span>{given ? t(`bookings.state.${state}`) : whose}</span>
      <span>{formatClocks(occurrence.starts_at, occurrence.ends_at)}</span>
    </button>
  );
}

type Props = {
  weekStart: Date;
  occurrences: Occurrence[];
  onOpen: (occurrence: Occurrence) => void;
  /** A shortcut for the pointer. The keyboard has the Book button. */
  onPick?: (start: Date) => void;
};

/** Seven columns of hours, which become a list of days on a narrow screen. */
export function Week({ weekStart, occurrences, onOpen, onPick }: Props) {
  const now = new Date();
  // Once, since a booking that someone else makes must not move the page.
  const [showFirst] = useState(() => (grid: HTMLElement | null) => {
    const starts = occurrences.map(({ starts_at }) => minutesOf(new Date(starts_at)) / 60 - 0.5);
    if (grid) grid.scrollTop = (grid.scrollHeight * Math.min(FIRST_HOUR_IN_SIGHT, ...starts)) / 24;
  });
  const pick = (day: Date) => (event: MouseEvent<HTMLElement>) => {
    if (event.target !== event.currentTarget) return;
    onPick?.(daysAfter(day, 0, Math.floor((24 * event.nativeEvent.offsetY) / event.currentTarget.offsetHeight)));
  };
  return (
    <div className="panel week" ref={showFirst}>
      <div className="hours" aria-hidden>
        <header />
        {HOURS.map((hour) => (
          <span key={hour}>{hour > 0 && formatHour(daysAfter(ANY_DAY, 0, hour))}</span>
        ))}
      </div>
      {[...Array(7).keys()].map((index) => {
        const day = daysAfter(weekStart, index);
        const today = dayText(day) === dayText(now);
        return (
          <section key={index} aria-label={formatDay(day)} aria-current={today ? "date" : undefined}>
            <header>{formatDay(day)}</header>
            {/* biome-ignore lint/a11y: see `onPick` */}
            <div className={`day ${onPick ? "pickable" : ""}`} onClick={pick(day)}>
              {blocksOf(day, occurrences).map((block) => (
                <Booked key={block.occurrence.id} block={block} onOpen={onOpen} />
              ))}
              {today && <hr style={{ top: part(minutesOf(now)) }} />}
            </div>
          </section>
        );
      })}
    </div>
  );
}
