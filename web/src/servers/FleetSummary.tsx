import { ExperimentOutlined, WarningFilled } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { Status } from "../ui/Status";
import { freeGpuCount, hasProblem, useFreshest } from "./fleet";
import type { Server } from "./queries";

function Total({
  to,
  label,
  count,
  outOf,
  alarm,
}: {
  to: string;
  label: string;
  count: number;
  outOf?: number;
  alarm?: boolean;
}) {
  const { t } = useTranslation();
  return (
    <Link to={to}>
      <span className="quiet">{label}</span>
      <span>
        <strong>{formatCount(count)}</strong>
        {outOf !== undefined && <span className="quiet">{t("servers.summary.outOf", { total: outOf })}</span>}
        {alarm && <WarningFilled aria-hidden data-tone="warning" />}
      </span>
    </Link>
  );
}

const unexpectedlyOffline = ({ troubles }: Server) => troubles.some(({ kind }) => kind === "offline");

export function FleetSummary({ servers: fetched }: { servers: Server[] }) {
  const { t } = useTranslation();
  const servers = useFreshest(fetched);
  const sum = (of: (server: Server) => number | boolean) =>
    servers.reduce((total, server) => total + Number(of(server)), 0);
  const online = sum((server) => server.status === "online");
  const simulated = sum((server) => server.simulated);
  return (
    <div className="panel fleet-summary">
      <Total
        to="?status=free"
        label={t("servers.summary.free")}
        count={sum(freeGpuCount)}
        outOf={sum((server) => server.gpus.length)}
      />
      <Total to="?status=online" label={t("servers.summary.online")} count={online} outOf={servers.length} />
      <Total
        to="?status=offline"
        label={t("servers.summary.offline")}
        count={sum(({ status, power }) => status === "offline" && !power.asleep)}
        alarm={sum(unexpectedlyOffline) > 0}
      />
      <Total
        to="?status=problem"
        label={t("servers.summary.problem")}
        count={sum(hasProblem)}
        alarm={sum(hasProblem) > 0}
      />
      {simulated > 0 && (
        <p>
          <Status tone="accent" icon={ExperimentOutlined}>
            {t("servers.summary.simulated", { count: simulated })}
          </Status>
        </p>
      )}
    </div>
  );
}
