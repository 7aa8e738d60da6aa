import { t } from "i18next";
import { type KeyboardEvent, memo, type SyntheticEvent, useEffect } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { formatList, formatShare } from "../i18n/format";
import { locale } from "../i18n/language";
import { translatedPhrase } from "../i18n/sentences";
import { formatClock, formatMoment } from "../i18n/times";
import { shortModel } from "../overview/queries";
import { Clip } from "../ui/Clip";
import { createStore } from "../ui/store";
import { type Box, stack, ticksOf } from "./lanes";
import { pageOf, type Queue, type Span } from "./queries";

/** Hours ahead, and the minutes between two marks. */
export const STEP_MINUTES = { 1: 10, 6: 60, 24: 240, 168: 1440 };
export type Hours = keyof typeof STEP_MINUTES;

const ROW_PX = { whole: 24, shared: 72 };
const LABEL_PX = 16;
const ROOM_FOR_A_WORD_PERCENT = 15;
const TIP_PX = 280;

const weekday = new Intl.DateTimeFormat(locale, { weekday: "short" });

type Stretch = { fromMs: number; toMs: number };
type Placed = { stretch: Stretch; tabIndex: number };
const percentAt = (ms: number, { fromMs, toMs }: Stretch) => (100 * (ms - fromMs)) / (toMs - fromMs);

// One tooltip serves every bar, as there can be thousands.
const tip = createStore<{ lines: string[]; x: number; y: number } | null>(null);
const hideTip = () => tip.set(null);

function linesOf({ name, owner, kind, forecast, start, end, share, preemptible }: Span) {
  return [
    name,
    t(`queue.timeline.whose.${kind}`, { owner }),
    t(forecast ? "queue.timeline.likelyFrom" : "queue.timeline.since", { time: formatMoment(start) }),
    end ? t("queue.timeline.until", { time: formatMoment(end) }) : t("queue.timeline.openEnded"),
    ...(share < 1 ? [t("containers.size.share", { share: formatShare(share) })] : []),
    ...(preemptible ? [t("tasks.field.preemptible")] : []),
  ];
}

function Tip() {
  const shown = tip.use();
  useEffect(() => {
    addEventListener("wheel", hideTip);
    return () => {
      removeEventListener("wheel", hideTip);
      hideTip();
    };
  }, []);
  if (!shown) return null;
  const left = Math.max(8, Math.min(shown.x, innerWidth - TIP_PX - 8));
  const side = shown.y > innerHeight / 2 ? { bottom: innerHeight - shown.y + 18 } : { top: shown.y + 18 };
  return (
    <div className="timeline-tip" role="tooltip" style={{ left, maxWidth: TIP_PX, ...side }}>
      {shown.lines.map((line) => (
        <p key={line}>{line}</p>
      ))}
    </div>
  );
}

/** `written` is what stands on the bar, which its spoken name must begin with. */
function tipProps(written: string, lines: string[]) {
  function showTip({ currentTarget, nativeEvent }: SyntheticEvent) {
    const { x, y, height } = currentTarget.getBoundingClientRect();
    tip.set({ lines, x: nativeEvent instanceof MouseEvent ? nativeEvent.x : x, y: y + height / 2 });
  }
  const events = { onMouseEnter: showTip, onFocus: showTip, onMouseLeave: hideTip, onBlur: hideTip };
  return { "aria-label": formatList([written, ...lines.slice(1)]), ...events };
}

const barsIn = (scope: Element) => [...scope.querySelectorAll<HTMLElement>(".work-bar")];

/** Tab stops once on each GPU's line. The arrows go along it, and to the line above or below. */
function onKeyDown(event: KeyboardEvent<HTMLElement>) {
  if (event.key === "Escape") hideTip();
  const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const bar = event.target as HTMLElement;
  if (!(along || down) || !bar.matches(".work-bar")) return;
  event.preventDefault();
  const lines = [...event.currentTarget.querySelectorAll(".timeline-track:has(.work-bar)")].map(barsIn);
  const line = lines.findIndex((bars) => bars.includes(bar));
  const next = down ? lines[line + down]?.[0] : lines[line]?.[lines[line].indexOf(bar) + (along ?? 0)];
  next?.focus();
}

/** Under the work, which hides it only while that runs there. */
function BookedBar({ booking, stretch, tabIndex }: Placed & { booking: Schemas["BookedSpan"] }) {
  const { name, holder, start, end } = booking;
  const left = Math.max(0, percentAt(Date.parse(start), stretch));
  if (left >= 100) return null;
  const width = Math.min(100, percentAt(Date.parse(end), stretch)) - left;
  const times = t("queue.timeline.bookedTimes", { start: formatMoment(start), end: formatMoment(end) });
  return (
    <button
      type="button"
      className="work-bar booked-bar"
      tabIndex={tabIndex}
      style={{ left: `${left}%`, width: `${width}%` }}
      {...tipProps(`${name} ${holder}`, [name, t("queue.timeline.bookedFor", { holder }), times])}
    >
      <span className="clip">
        <b>{name}</b> {holder}
      </span>
    </button>
  );
}

function WorkBar({ box, stretch, tabIndex, unitPx }: Placed & { box: Box; unitPx: number }) {
  const { span } = box;
  const left = percentAt(box.fromMs, stretch);
  const props = {
    className: "work-bar",
    tabIndex,
    ...tipProps(`${span.name} ${span.owner}`, linesOf(span)),
    "data-forecast": span.forecast,
    "data-open": span.end === null,
    style: {
      left: `${left}%`,
      width: `${percentAt(box.toMs, stretch) - left}%`,
      top: box.top * unitPx,
      height: span.share * unitPx,
    },
    children: span.share * unitPx >= LABEL_PX && (
      <span className="clip">
        <b>{span.name}</b> {span.owner}
      </span>
    ),
  };
  return span.mine ? <Link to={pageOf(span)} {...props} /> : <button type="button" {...props} />;
}

const ServerLines = memo(({ server, ...stretch }: Stretch & { server: Schemas["ServerLines"] }) => (
  <section className="timeline-server" aria-label={server.name}>
    <header className="inline">
      <Link className="row-link" to={`/servers/${server.id}`}>
        <Clip text={server.name} />
      </Link>
      <span className="quiet">
        {formatList([...new Set(server.gpus.flatMap(({ model }) => model ?? []))].map(shortModel))}
      </span>
      {server.closed && <span data-tone="warning">{translatedPhrase(server.closed)}</span>}
    </header>
    {server.gpus.map(({ uuid, state, spans, bookings }, index) => {
      const { boxes, depth } = stack(spans, stretch.fromMs, stretch.toMs);
      const height = boxes.some(({ span }) => span.share < 1) ? ROW_PX.shared : ROW_PX.whole;
      const startsMs = [...boxes.map(({ fromMs }) => fromMs), ...bookings.map(({ start }) => Date.parse(start))];
      return (
        <div key={uuid} className="timeline-row">
          <span className="quiet" title={uuid}>
            {t("servers.gpu.numbered", { ordinal: index + 1 })}
          </span>
          <div className="timeline-track" data-state={state} style={{ height }}>
            {startsMs.every((ms) => percentAt(ms, stretch) > ROOM_FOR_A_WORD_PERCENT) && (
              <span className="quiet">{t(`queue.timeline.state.${state}`)}</span>
            )}
            {bookings.map((booking, place) => (
              <BookedBar key={booking.start} {...{ booking, stretch }} tabIndex={place || boxes.length ? -1 : 0} />
            ))}
            {boxes.map((box, place) => (
              <WorkBar
                key={`${box.span.id}/${box.span.forecast}`}
                {...{ box, stretch }}
                tabIndex={place ? -1 : 0}
                unitPx={height / depth}
              />
            ))}
          </div>
        </div>
      );
    })}
  </section>
));

export function Legend() {
  return (
    <ul className="timeline-legend quiet">
      <li>
        <i className="work-bar" /> {t("queue.timeline.running")}
      </li>
      <li>
        <i className="work-bar" data-open /> {t("queue.timeline.openEnded")}
      </li>
      <li>
        <i className="work-bar" data-forecast /> {t("queue.timeline.forecast")}
      </li>
      <li>
        <i className="work-bar booked-bar" /> {t("queue.timeline.booked")}
      </li>
    </ul>
  );
}

export function Timeline({ queue: { at, timeline }, hours }: { queue: Queue; hours: Hours }) {
  // It moves on by half minutes, so that an answer in which nothing else has changed redraws no bar.
  const fromMs = Math.floor(Date.parse(at) / 30_000) * 30_000;
  const stretch = { fromMs, toMs: fromMs + hours * 3_600_000 };
  const ticks = ticksOf(fromMs, stretch.toMs, STEP_MINUTES[hours]).map((ms) => ({ ms, at: percentAt(ms, stretch) }));
  const isMidnight = (ms: number) => new Date(ms).setHours(0, 0, 0, 0) === ms;
  return (
    <section className="panel timeline" aria-label={t("queue.timeline.title")} onKeyDown={onKeyDown}>
      <div className="timeline-row timeline-axis quiet">
        <b>{t("queue.timeline.now")}</b>
        <div>
          {ticks.map(({ ms, at }) => (
            <time key={ms} style={{ left: `${at}%` }} hidden={at < 4 || at > 96}>
              {isMidnight(ms) ? weekday.format(ms) : formatClock(ms)}
            </time>
          ))}
        </div>
      </div>
      <div className="timeline-row timeline-grid" aria-hidden>
        <span />
        <div>
          {ticks.map(({ ms, at }) => (
            <i key={ms} style={{ left: `${at}%` }} />
          ))}
        </div>
      </div>
      {timeline.map((server) => (
        <ServerLines key={server.id} server={server} {...stretch} />
      ))}
      <Tip />
    </section>
  );
}
