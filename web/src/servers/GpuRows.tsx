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
  const words: Column<Gpu>[] = [
    {
      key: "model",
      title: t("servers.gpu.model"),
      cell: ({ name }) => (name ? <Clip text={shortModel(name)} /> : <Unknown />),
    },
    {
      key: "state",
      title: t("servers.gpu.state"),
      width: "26%",
      cell: (gpu) => (
        <GpuHolders gpu={gpu}>
          <ThrottleSigns gpu={gpu} />
        </GpuHolders>
      ),
    },
  ];
  return [
    { key: "ordinal", title: t("servers.gpu.ordinal"), width: 28, cell: (gpu) => gpu.ordinal },
    ...(roomy ? words : []),
    {
      key: "containers",
      title: t("servers.gpu.containers"),
      end: true,
      width: 66,
      cell: (gpu) => <Figure value={gpu.container_count} format={formatCount} />,
    },
    memory("total"),
    memory("used"),
    memory("free"),
    {
      key: "usage",
      title: t("servers.gpu.usage"),
      width: roomy ? "15%" : 68,
      cell: (gpu) => <Meter percent={gpu.memory_percent} />,
    },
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
