import { formatAge, formatTime } from "../i18n/format";
import { createStore } from "./store";

export const nowMs = createStore(Date.now());
setInterval(() => nowMs.set(Date.now()), 1000);

export function Age({ time }: { time: string }) {
  return (
    <time dateTime={time} title={formatTime(time)}>
      {nowMs.use((now) => formatAge(time, now))}
    </time>
  );
}
