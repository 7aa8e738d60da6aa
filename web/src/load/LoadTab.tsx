import { EyeOutlined, LineChartOutlined, LockOutlined, MinusCircleOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { t } from "i18next";
import { useMemo, useState } from "react";
import type { Container } from "../containers/queries";
import { Plot } from "../history/Plot";
import { formatShare, formatTime } from "../i18n/format";
import { locale } from "../i18n/language";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { type Look, Status } from "../ui/Status";
import { type LoadSeries, loadQuery } from "./queries";
import "../history/history.css";
import "./load.css";

type Figure = keyof LoadSeries["limits"];
type Work = Pick<Container, "gpus" | "gpu_share" | "gpu_memory_mib" | "mig_profile">;
type Holding = "enforced" | "watched" | "none";

const number = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 });
const gib = (gib: number) => t("containers.size.gib", { gib: gib < 1 ? gib : Math.round(gib * 10) / 10 });
const AXES: Record<Figure, { unit: number; format: (value: number) => string; leastTop: number }> = {
  gpu_percent: { unit: 1, format: (percent) => formatShare(Math.round(percent) / 100), leastTop: 100 },
  gpu_memory_mib: { unit: 1024, format: gib, leastTop: 1 },
  cpus: { unit: 1, format: number.format, leastTop: 1 },
  memory_mib: { unit: 1024, format: gib, leastTop: 1 },
};
const LOOKS: Record<Holding, Look> = {
  enforced: { tone: "good", icon: LockOutlined },
  watched: { tone: "warning", icon: EyeOutlined },
  none: { tone: "quiet", icon: MinusCircleOutlined },
};

function limitOf(figure: Figure, work: Work, { share_grace_s }: LoadSeries): [Holding, string] {
  if (figure === "cpus") return ["enforced", t("load.limit.cpus")];
  if (figure === "memory_mib") return ["enforced", t("load.limit.memory")];
  if (work.mig_profile) return ["enforced", t("load.limit.mig")];
  if (!work.gpu_share && !work.gpu_memory_mib) return ["enforced", t("load.limit.whole")];
  if (figure === "gpu_percent") return ["none", t("load.limit.turns")];
  return [
    "watched",
    share_grace_s === null ? t("load.limit.warned") : t("load.limit.ended", { seconds: share_grace_s }),
  ];
}

function Chart({ figure, work, load }: { figure: Figure; work: Work; load: LoadSeries }) {
  const { samples, limits } = load;
  const { unit, format, leastTop } = AXES[figure];
  const [pointed, setPointed] = useState<number | null>(null);
  const [timesS, values] = useMemo(
    () => [
      samples.map(({ at }) => Date.parse(at) / 1000),
      samples.map(({ load }) => (load[figure] === null ? null : load[figure] / unit)),
    ],
    [samples, figure, unit],
  );
  const limit = limits[figure] && limits[figure] / unit;
  const value = values.at(pointed ?? -1);
  const title = t(`load.figure.${figure}`);
  const [holding, how] = limitOf(figure, work, load);
  const isPart = work.gpu_share || work.gpu_memory_mib || work.mig_profile;
  const noFigure = figure === "gpu_percent" && isPart ? t("load.unparted") : t("load.unreadable");
  const at = pointed !== null && samples[pointed]?.at;
  return (
    <section className="panel load" aria-label={title}>
      <figure className="chart">
        <figcaption>
          <span className="clip">{title}</span>
          {at && <time className="quiet">{formatTime(at)}</time>}
          {value == null ? <span className="quiet">{t("ui.unknown")}</span> : <strong>{format(value)}</strong>}
          {limit && <span className="quiet">{t("load.of", { limit: format(limit) })}</span>}
        </figcaption>
        <Plot label={title} {...{ timesS, values, format, leastTop, limit }} onPoint={setPointed} />
        {values.every((each) => each === null) && <p className="quiet">{noFigure}</p>}
      </figure>
      <p>
        <Status {...LOOKS[holding]}>{t(`load.holding.${holding}`)}</Status> <span className="quiet">{how}</span>
      </p>
    </section>
  );
}

export function LoadCharts({ work, load }: { work: Work; load: LoadSeries }) {
  const figures = (Object.keys(AXES) as Figure[]).slice(work.gpus > 0 ? 0 : 2);
  return (
    <div className="history">
      <div className="charts">
        {figures.map((figure) => (
          <Chart key={figure} {...{ figure, work, load }} />
        ))}
      </div>
    </div>
  );
}

/** What a container uses against what it was given, and what holds it to that. */
export default function LoadTab({ container }: { container: Container }) {
  return (
    <Loaded query={useQuery(loadQuery(container))}>
      {(load) =>
        load.samples.length === 0 && container.state !== "running" ? (
          <Notice icon={LineChartOutlined} title={t("load.empty")} text={t("load.emptyText")} />
        ) : (
          <>
            {load.idle_s !== null && load.idle_s >= 60 && (
              <p className="quiet">{t("load.idleFor", { minutes: Math.floor(load.idle_s / 60) })}</p>
            )}
            <LoadCharts work={container} load={load} />
          </>
        )
      }
    </Loaded>
  );
}
