import { theme } from "antd";
import { useLayoutEffect, useRef } from "react";
import { useTranslation } from "react-i18next";
import { formatCount } from "../../i18n/format";
import type { CellState, Overview } from "../queries";
import { paintState, STATES } from "./paint";

const SWATCH_SIZE = 12;

export function Swatch({ state }: { state: CellState }) {
  const { token } = theme.useToken();
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (canvas.current) paintState(canvas.current, state, SWATCH_SIZE, token);
  }, [state, token]);
  return <canvas ref={canvas} className="swatch" style={{ width: SWATCH_SIZE, height: SWATCH_SIZE }} />;
}

type Props = { overview: Overview; singledOut?: CellState; onSingleOut: (state: string) => void };

/** Every state keeps its place as the counts change. Most fleets never sleep, and are spared that one. */
export function Legend({ overview, singledOut, onSingleOut }: Props) {
  const { t } = useTranslation();
  return (
    <div className="legend">
      {STATES.filter((state) => state !== "asleep" || overview.gpu_counts.asleep).map((state) => (
        <button
          key={state}
          type="button"
          title={t(`overview.map.meaning.${state}`)}
          className={overview.gpu_counts[state] ? undefined : "quiet"}
          aria-pressed={state === singledOut}
          onClick={() => onSingleOut(state === singledOut ? "" : state)}
        >
          <Swatch state={state} />
          {t(`overview.map.state.${state}`)} <strong>{formatCount(overview.gpu_counts[state] ?? 0)}</strong>
        </button>
      ))}
    </div>
  );
}
