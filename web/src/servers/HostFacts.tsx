import { useTranslation } from "react-i18next";
import type { Schemas } from "../api/client";
import { formatMibAsGib, formatTime } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { isCluster } from "../pools/queries";
import { Age } from "../ui/Age";
import { Fact, Facts } from "../ui/Facts";
import { Meter } from "../ui/figures";
import { LastOnline } from "./marks";
import type { Server } from "./queries";

export type Details = Schemas["ServerDetails"];

export function HostFacts({ server, details }: { server: Server; details: Details }) {
  const { t } = useTranslation();
  const { host, docker } = details;
  return (
    <div className="host-facts">
      <Facts>
        <Fact label={t("servers.column.address")}>{server.ip_address}</Fact>
        <Fact label={t("servers.host.hostname")}>{host?.hostname}</Fact>
        <Fact label={t("servers.column.cpu")}>
          <Meter percent={server.cpu_percent} />
        </Fact>
        <Fact label={t("servers.column.memory")}>
          <Meter percent={server.memory_percent} />
        </Fact>
        <Fact label={t("servers.column.lastOnline")}>
          <LastOnline server={server} />
        </Fact>
        <Fact label={t("servers.host.os")}>{host?.os}</Fact>
        <Fact label={t("servers.host.kernel")}>{host?.kernel}</Fact>
        <Fact label={t("servers.host.processor")}>{host?.cpu_model}</Fact>
        <Fact label={t("servers.host.cpus")}>{host?.cpu_count}</Fact>
        <Fact label={t("servers.host.memory")}>
          {host?.memory_total_mib && t("servers.host.gib", { gib: formatMibAsGib(host.memory_total_mib) })}
        </Fact>
        <Fact label={t("servers.host.architecture")}>{host?.architecture}</Fact>
        {isCluster(server.pool_id) ? (
          <Fact label={t("pools.field")}>{server.pool_name}</Fact>
        ) : (
          <>
            <Fact label={t("servers.host.docker")}>{docker?.version}</Fact>
            <Fact label={t("servers.host.agent")}>{details.agent_version}</Fact>
            <Fact label={t("servers.host.taskNetwork")}>
              {details.task_address ?? translated(details.task_network_problem)}
            </Fact>
          </>
        )}
        <Fact label={t("servers.host.booted")}>{host?.booted_at && <Age time={host.booted_at} />}</Fact>
        <Fact label={t("servers.host.joined")}>{formatTime(details.joined_at)}</Fact>
      </Facts>
    </div>
  );
}
