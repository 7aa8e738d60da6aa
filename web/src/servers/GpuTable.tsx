import { useTranslation } from "react-i18next";
import { MaintenanceAction } from "../health/MaintenanceDialog";
import { GpuNotes, hasGpuNotes } from "../health/notes";
import { formatCelsius, formatMib, formatPercent } from "../i18n/format";
import { isCluster } from "../pools/queries";
import { useSession } from "../session/useSession";
import { IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Bar, loadTone, Meter, Unknown } from "../ui/figures";
import { type Column, Line, type LineProps, Table } from "../ui/Table";
import { GpuHolders, Throttles } from "./marks";
import { Processes } from "./Processes";
import type { Gpu, GpuStatistics, Server } from "./queries";

function GraphicsMemory({ used, total, reserved }: GpuStatistics["utilization"]["memory"]) {
  const { t } = useTranslation();
  if (!total) return <Unknown />;
  if (used === null) {
    return (
      <span>
        <Unknown /> {t("servers.details.ofTotal", { total: formatMib(total) })}
      </span>
    );
  }
  const percent = (100 * used) / (total - (reserved ?? 0));
  return (
    <span className="graphics-memory" data-tone={loadTone(percent)}>
      {t("servers.details.memoryFigure", {
        used: formatMib(used),
        total: formatMib(total),
        percent: formatPercent(percent),
      })}
      <Bar percent={percent} />
    </span>
  );
}

function Temperature({ current }: GpuStatistics["temperature"]) {
  return current === null ? <Unknown /> : <span data-tone={loadTone(current)}>{formatCelsius(current)}</span>;
}

/** A GPU's full reading, with its row on the server, which says who holds it and what ails it. */
type Row = GpuStatistics & { server: Server; listed: Gpu };

const UNKNOWN_PX = 88;
const byOrdinal = ({ listed }: Row) => listed.ordinal;

function GpuLine({ row, columns }: LineProps<Row>) {
  const { server, listed } = row;
  const below = hasGpuNotes(server, listed) && <GpuNotes server={server} gpu={listed} />;
  return <Line row={row} columns={columns} below={below} />;
}

export function GpuTable({ server, gpus }: { server: Server; gpus: GpuStatistics[] }) {
  const { t } = useTranslation();
  const mayMaintain = useSession().can("server.maintain");
  const rows = server.gpus.flatMap((listed) => {
    const reading = listed.uuid ? gpus.find(({ uuid }) => uuid === listed.uuid) : gpus[listed.ordinal - 1];
    return reading ? [{ ...reading, server, listed }] : [];
  });
  const widthOf = (key: "id" | "cuda", usual: number) => (rows.some((row) => row[key] === null) ? UNKNOWN_PX : usual);
  const columns: Column<Row>[] = [
    {
      key: "gpu",
      title: t("servers.gpu.ordinal"),
      width: "15%",
      card: "bare",
      cell: ({ name, uuid, device_uuid, listed }) => (
        <div className="gpu-name">
          <strong>{listed.ordinal}</strong>
          <div>
            <div>{name ?? <Unknown />}</div>
            {uuid && <Clip className="quiet mono" text={device_uuid ?? uuid} />}
            <GpuHolders gpu={listed} />
          </div>
        </div>
      ),
    },
    { key: "id", title: t("servers.details.id"), width: widthOf("id", 60), cell: (gpu) => gpu.id ?? <Unknown /> },
    {
      key: "use",
      title: t("servers.details.use"),
      width: "9%",
      cell: (gpu) => <Meter percent={gpu.utilization.gpu} />,
    },
    {
      key: "memory",
      title: t("servers.details.memory"),
      width: 194,
      cell: (gpu) => <GraphicsMemory {...gpu.utilization.memory} />,
    },
    {
      key: "processes",
      title: t("servers.details.processes"),
      card: "wide",
      cell: (gpu) => <Processes processes={gpu.processes} />,
    },
    {
      key: "temperature",
      title: t("servers.details.temperature"),
      width: 98,
      cell: (gpu) => (
        <div className="gpu-heat">
          <Temperature {...gpu.temperature} />
          <Throttles gpu={gpu.listed} />
        </div>
      ),
    },
    { key: "driver", title: t("servers.details.driver"), width: 102, cell: (gpu) => gpu.driver ?? <Unknown /> },
    {
      key: "cuda",
      title: t("servers.details.cuda"),
      width: widthOf("cuda", 56),
      cell: (gpu) => gpu.cuda ?? <Unknown />,
    },
  ];
  if (mayMaintain && !isCluster(server.pool_id)) {
    columns.push({
      key: "actions",
      title: "",
      width: 36,
      card: "bare",
      cell: ({ listed }) =>
        listed.uuid && (
          <div className="actions gpu-actions">
            <MaintenanceAction {...IN_ROW} server={server} gpu={listed} />
          </div>
        ),
    });
  }
  return <Table label={t("servers.column.gpus")} rows={rows} rowKey={byOrdinal} columns={columns} line={GpuLine} />;
}
