import { LeftOutlined, RightOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert, Button, Segmented } from "antd";
import { lazy, type ReactNode, Suspense, useCallback, useState } from "react";
import { useTranslation } from "react-i18next";
import { formatTime } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { Loaded } from "../ui/Loaded";
import { useUrlState } from "../ui/useUrlState";
import { DAY_S, FIGURES, historyQuery, LENGTHS_S, RANGES, type Range, type Subject } from "./queries";
import "./history.css";

const Charts = lazy(() => import("./Charts"));

function useOnScreen() {
  const [onScreen, setOnScreen] = useState(false);
  const ref = useCallback((element: HTMLElement) => {
    const observer = new IntersectionObserver((entries) => setOnScreen(entries.at(-1)?.isIntersecting ?? false), {
      rootMargin: "200px",
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, onScreen] as const;
}

function Placeholder() {
  return (
    <div className="charts">
      {FIGURES.map((name) => (
        <div key={name} className="panel chart" />
      ))}
    </div>
  );
}

/** The fleet's charts open on its week once that holds a day of figures. Undefined until that is known. */
function useFirstRange(ofFleet: boolean, enabled: boolean): Range | undefined {
  const { data, errorUpdateCount } = useQuery({
    ...historyQuery({}, "7d"),
    enabled: ofFleet && enabled,
    refetchInterval: false,
  });
  if (!ofFleet) return "5m";
  if (!data) return errorUpdateCount > 0 ? "5m" : undefined;
  return data.memory_percent.filter((value) => value !== null).length * data.step_s >= DAY_S ? "7d" : "5m";
}

/** The fleet's charts; with `serverId`, a server's; with `gpuUuid` too, one GPU's. */
export function HistoryCharts({ serverId, gpuUuid, heading }: Subject & { heading?: ReactNode }) {
  const { t } = useTranslation();
  const [rangeText, setRange] = useUrlState("range");
  const [untilText, setUntil] = useUrlState("until");
  const untilMs = Date.parse(untilText);
  const until = Number.isNaN(untilMs) ? undefined : new Date(untilMs).toISOString();
  const [ref, onScreen] = useOnScreen();
  const asked = RANGES.find((known) => known === rangeText);
  const first = useFirstRange(!serverId, onScreen && !asked);
  const settled = asked ?? first;
  const range = settled ?? "5m";
  const query = useQuery({ ...historyQuery({ serverId, gpuUuid }, range, until), enabled: onScreen && !!settled });

  function shift(ranges: number) {
    const lengthMs = LENGTHS_S[range] * 1000;
    const endMs = (until ? untilMs : Date.now()) + ranges * lengthMs;
    setUntil(endMs > Date.now() - lengthMs / 2 ? "" : new Date(endMs).toISOString());
  }

  return (
    <section ref={ref} className={`stack history ${serverId ? "" : "of-fleet"}`} aria-label={t("history.title")}>
      <div className="inline">
        {heading ?? <h2>{t("history.title")}</h2>}
        {until && <span className="quiet">{t("history.until", { time: formatTime(until) })}</span>}
        <div className="inline push history-range">
          <Button
            size="small"
            type="text"
            icon={<LeftOutlined />}
            aria-label={t("history.earlier")}
            onClick={() => shift(-1)}
          />
          <Segmented
            size="small"
            aria-label={t("history.range")}
            value={range}
            onChange={setRange}
            options={RANGES.map((value) => ({ value, label: t(`history.ranges.${value}`) }))}
          />
          <Button
            size="small"
            type="text"
            icon={<RightOutlined />}
            aria-label={t("history.later")}
            disabled={!until}
            onClick={() => shift(1)}
          />
        </div>
      </div>
      {query.data?.problem && <Alert type="warning" showIcon title={translated(query.data.problem)} />}
      {query.data || query.errorUpdateCount > 0 ? (
        <Loaded query={query}>
          {(history) => (
            <Suspense fallback={<Placeholder />}>
              <Charts history={history} ofGpu={Boolean(gpuUuid)} />
            </Suspense>
          )}
        </Loaded>
      ) : (
        <Placeholder />
      )}
    </section>
  );
}
