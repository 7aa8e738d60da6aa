import type { Span } from "./queries";

const SLACK = 1e-6;

export type Box = { span: Span; fromMs: number; toMs: number; top: number };

/** Stacks the work that shares a GPU, within a stretch of time. `top` and the depth are in parts of the GPU. */
export function stack(spans: Span[], fromMs: number, toMs: number) {
  const boxes: Box[] = [];
  for (const span of spans.toSorted((a, b) => Date.parse(a.start) - Date.parse(b.start) || a.id.localeCompare(b.id))) {
    const from = Math.max(fromMs, Date.parse(span.start));
    if (from >= toMs) break;
    const to = span.end ? Math.min(toMs, Math.max(from, Date.parse(span.end))) : toMs;
    let top = 0;
    for (const other of boxes.filter((box) => box.toMs > from).sort((a, b) => a.top - b.top))
      if (other.top < top + span.share - SLACK) top = Math.max(top, other.top + other.span.share);
    boxes.push({ span, fromMs: from, toMs: to, top });
  }
  return { boxes, depth: Math.max(1, ...boxes.map(({ top, span }) => top + span.share)) };
}

/** Round times of the local clock. Adding hours to a date stays on them across a change of summer time. */
export function ticksOf(fromMs: number, toMs: number, stepMinutes: number) {
  const ticks: number[] = [];
  for (let minutes = 0; ; minutes += stepMinutes) {
    const tick = new Date(fromMs).setHours(0, minutes, 0, 0);
    if (tick >= toMs) return ticks;
    if (tick > fromMs && tick !== ticks.at(-1)) ticks.push(tick);
  }
}
