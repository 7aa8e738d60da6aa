import { ExperimentOutlined, WarningFilled } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { Status } from "../ui/Status";
import { useFreshest } from "./fleet";
import type { Brief } from "./queries";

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

export function FleetSummary({ servers: fetched }: { servers: Brief[] }) {
  const { t } = useTranslation();
  const servers = useFreshest(fetched);
  const sum = (of: (server: Brief) => number | boolean) =>
    servers.reduce((total, server) => total + Number(of(server)), 0);
  const online = sum((server) => server.status === "online");
  const troubled = sum((server) => server.has_problem);
  const simulated = sum((server) => server.simulated);
  return (
    <div className="panel fleet-summary">
      <Total
        to="?status=free"
        label={t("servers.summary.free")}
        count={sum((server) => server.free_gpu_count)}
        outOf={sum((server) => server.gpu_count)}
      />
      <Total to="?status=online" label={t("servers.summary.online")} count={online} outOf={servers.length} />
      <Total
        to="?status=offline"
        label={t("servers.summary.offline")}
        count={sum(({ status, asleep }) => status === "offline" && !asleep)}
        alarm={sum((server) => server.missing) > 0}
      />
      <Total to="?status=problem" label={t("servers.summary.problem")} count={troubled} alarm={troubled > 0} />
      {simulated > 0 && (
        <p>
          <Status tone="quiet" icon={ExperimentOutlined}>
            {t("servers.summary.simulated", { count: simulated })}
          </Status>
        </p>
      )}
    </div>
  );
}
