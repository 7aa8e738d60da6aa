import type { ReactNode } from "react";
import { Bar } from "./figures";
import type { Tone } from "./Status";
import "./parts.css";

type Props = { label: string; done: number; total: number | null; tone?: Tone; children?: ReactNode };

/** How far long work has come. `children` stand above the bar, in place of the label. */
export function Progress({ label, done, total, tone = "accent", children = label }: Props) {
  const percent = total ? Math.min(100, (100 * done) / total) : 0;
  return (
    <div className="progress">
      {children}
      <div
        role="progressbar"
        aria-label={label}
        aria-valuenow={total ? Math.floor(percent) : undefined}
        data-tone={tone}
      >
        <Bar percent={percent} />
      </div>
    </div>
  );
}
