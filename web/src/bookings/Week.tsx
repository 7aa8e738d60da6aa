import { PlusOutlined, WarningFilled } from "@ant-design/icons";
import { Button } from "antd";
import { type CSSProperties, type PointerEvent, type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { formatClocks } from "../i18n/times";
import { IN_ROW } from "../ui/Action";
import { SCROLLS } from "../ui/keyboard";
import {
  type Block,
  blocksOf,
  DAY_MINUTES,
  daysAfter,
  dayText,
  formatDay,
  formatHour,
  formatWeek,
  minutesOf,
  USUAL_START_HOUR,
} from "./days";
import type { Occurrence } from "./queries";
import "./bookings.css";

const HOURS = [...Array(24).keys()];
const FIRST_HOUR_IN_SIGHT = 7.5;
const STEP_MINUTES = 30;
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
  onPick?: (start: Date, end?: Date) => void;
};

/** A click books from that time, and a drag books that stretch. The keyboard has the button in the day's heading. */
function Day({ day, onPick, children }: Pick<Props, "onPick"> & { day: Date; children: ReactNode }) {
  const [drag, setDrag] = useState<[number, number]>();
  const [from, to] = drag ? [Math.min(...drag), Math.max(...drag) + STEP_MINUTES] : [0, 0];
  const at = (minutes: number) => new Date(new Date(day).setMinutes(minutes));
  function stepAt({ currentTarget, clientY }: PointerEvent) {
    const { top, height } = currentTarget.getBoundingClientRect();
    const minutes = Math.min(DAY_MINUTES - 1, Math.max(0, (DAY_MINUTES * (clientY - top)) / height));
    return minutes - (minutes % STEP_MINUTES);
  }
  function begin(event: PointerEvent) {
    if (!onPick || event.button !== 0 || event.target !== event.currentTarget) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    setDrag([stepAt(event), stepAt(event)]);
  }
  return (
    <div
      className={`day ${onPick ? "pickable" : ""}`}
      onPointerDown={begin}
      onPointerMove={(event) => drag && setDrag([drag[0], stepAt(event)])}
      onPointerUp={() => drag && onPick?.(at(from), to - from > STEP_MINUTES ? at(to) : undefined)}
      onLostPointerCapture={() => setDrag(undefined)}
    >
      {children}
      {drag && (
        <div className="picked" style={{ top: part(from), height: part(to - from) }}>
          {formatClocks(at(from).toISOString(), at(to).toISOString())}
        </div>
      )}
    </div>
  );
}

/** Seven columns of hours, which become a list of days on a narrow screen. */
export function Week({ weekStart, occurrences, onOpen, onPick }: Props) {
  const { t } = useTranslation();
  const now = new Date();
  // Once, since a booking that someone else makes must not move the page.
  const [showFirst] = useState(() => (grid: HTMLElement | null) => {
    const starts = occurrences.map(({ starts_at }) => minutesOf(new Date(starts_at)) / 60 - 0.5);
    if (grid) grid.scrollTop = (grid.scrollHeight * Math.min(FIRST_HOUR_IN_SIGHT, ...starts)) / 24;
  });
  return (
    <section className="panel week" ref={showFirst} aria-label={formatWeek(weekStart)} {...SCROLLS}>
      <div className="hours" aria-hidden>
        <header />
        {HOURS.map((hour) => (
          <span key={hour}>{hour > 0 && formatHour(daysAfter(ANY_DAY, 0, hour))}</span>
        ))}
      </div>
      {[...Array(7).keys()].map((index) => {
        const day = daysAfter(weekStart, index);
        const today = dayText(day) === dayText(now);
        const pick = daysAfter(day, 1) > now ? onPick : undefined;
        return (
          <section key={index} aria-label={formatDay(day)} aria-current={today ? "date" : undefined}>
            <header>
              {formatDay(day)}
              {pick && (
                <Button
                  {...IN_ROW}
                  aria-label={t("bookings.bookOn", { day: formatDay(day) })}
                  icon={<PlusOutlined aria-hidden />}
                  onClick={() => pick(daysAfter(day, 0, today ? now.getHours() + 1 : USUAL_START_HOUR))}
                />
              )}
            </header>
            <Day day={day} onPick={pick}>
              {blocksOf(day, occurrences).map((block) => (
                <Booked key={block.occurrence.id} block={block} onOpen={onOpen} />
              ))}
              {today && <hr style={{ top: part(minutesOf(now)) }} />}
            </Day>
          </section>
        );
      })}
    </section>
  );
}
