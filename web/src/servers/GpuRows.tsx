import { t } from "i18next";
import { useMemo } from "react";
import { formatCount, formatMibAsGib } from "../i18n/format";
import { shortModel } from "../overview/queries";
import { Clip } from "../ui/Clip";
import { Figure, Meter, Unknown } from "../ui/figures";
import { SmallTable } from "../ui/SmallTable";
import { createMediaStore } from "../ui/store";
import type { Column } from "../ui/Table";
import { GpuHolders, ThrottleSigns } from "./marks";
import type { Gpu, Server } from "./queries";

const roomForTwo = createMediaStore("(width >= 1400px)");
const roomForWords = createMediaStore("(width >= 760px)");

function columnsOf(roomy: boolean): Column<Gpu>[] {
  const memory = (key: "total" | "used" | "free"): Column<Gpu> => ({
    key,
    title: t(`servers.gpu.${key}`),
    end: true,
    width: roomy ? 56 : undefined,
    cell: (gpu) => <Figure value={gpu[`memory_${key}_mib`]} format={formatMibAsGib} />,
  });
  const model: Column<Gpu> = {
    key: "model",
    title: t("servers.gpu.model"),
    cell: ({ name }) => (name ? <Clip text={shortModel(name)} /> : <Unknown />),
  };
  const state: Column<Gpu> = {
    key: "state",
    title: t("servers.gpu.state"),
    width: roomy ? "26%" : undefined,
    cell: (gpu) => (
      <GpuHolders gpu={gpu}>
        <ThrottleSigns gpu={gpu} />
      </GpuHolders>
    ),
  };
  return [
    { key: "ordinal", title: t("servers.gpu.ordinal"), width: roomy ? 36 : undefined, cell: (gpu) => gpu.ordinal },
    ...(roomy ? [model, state] : []),
    {
      key: "containers",
      title: t("servers.gpu.containers"),
      end: true,
      width: roomy ? 66 : undefined,
      cell: (gpu) => <Figure value={gpu.container_count} format={formatCount} />,
    },
    memory("total"),
    memory("used"),
    memory("free"),
    {
      key: "usage",
      title: t("servers.gpu.usage"),
      width: roomy ? "15%" : undefined,
      cell: (gpu) => <Meter percent={gpu.memory_percent} />,
    },
    ...(roomy ? [] : [state]),
  ];
}

export function GpuRows({ server: { name, gpus, problems } }: { server: Server }) {
  const roomy = roomForWords.use();
  const columns = useMemo(() => columnsOf(roomy), [roomy]);
  const half = roomForTwo.use() && gpus.length > 2 ? Math.ceil(gpus.length / 2) : gpus.length;
  if (gpus.length === 0) return problems.length === 0 && <p className="quiet">{t("servers.gpu.none")}</p>;
  return (
    <div className="gpu-rows">
      {[gpus.slice(0, half), gpus.slice(half)]
        .filter((part) => part.length > 0)
        .map((part) => (
          <SmallTable
            key={part[0]?.ordinal}
            label={t("servers.gpu.label", { name })}
            rows={part}
            rowKey={(gpu) => gpu.ordinal}
            columns={columns}
          />
        ))}
    </div>
  );
}
