import { WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Tabs } from "antd";
import { useTranslation } from "react-i18next";
import { useNavigate, useParams } from "react-router";
import { withoutFindings } from "../health/concerns";
import { HealthTab } from "../health/HealthTab";
import { InjectFault } from "../health/InjectFault";
import { MaintenanceAction } from "../health/MaintenanceDialog";
import { BriefNotes, ServerNotes } from "../health/notes";
import { useLiveServer } from "../live/useLiveServer";
import { MigTab } from "../mig/MigTab";
import { isUnwatched, PoolMark, Unwatched } from "../pools/marks";
import { isCluster } from "../pools/queries";
import { PowerMark } from "../power/PowerMark";
import { PowerMenu } from "../power/PowerMenu";
import { PowerSetup } from "../power/PowerSetup";
import { useSession } from "../session/useSession";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { useUrlState } from "../ui/useUrlState";
import { GpuTable } from "./GpuTable";
import { HistoryTab } from "./HistoryTab";
import { type Details, HostFacts } from "./HostFacts";
import { ServerStatus, SimulatedMark } from "./marks";
import { gpusQuery, type Server, serverQuery } from "./queries";
import { DeleteServer, EditServer } from "./ServerActions";
import "./servers.css";

const OF_A_NODE = ["gpus", "history"];

function Gpus({ server }: { server: Server }) {
  const query = useQuery(gpusQuery(server.id));
  return <Loaded query={query}>{(gpus) => <GpuTable server={server} gpus={gpus} />}</Loaded>;
}

function useTabs(server: Server, details: Details) {
  const { t } = useTranslation();
  const maySeePower = useSession().can("power.view");
  const isNode = isCluster(server.pool_id);
  const count = server.warning_count;
  const warnings = count > 0 && (
    <span
      className="badge tab-warnings"
      role="img"
      aria-label={t("health.warnings", { count })}
      title={t("health.warnings", { count })}
    >
      {count}
    </span>
  );
  const gpus = (
    <>
      {isUnwatched(server) && (
        <div className="panel server-notes">
          <Unwatched server={server} />
        </div>
      )}
      {server.gpus.length > 0 ? <Gpus server={server} /> : <p className="quiet">{t("servers.gpu.none")}</p>}
      <HostFacts server={server} details={details} />
      {isNode && <p className="quiet">{t("pools.notHere")}</p>}
    </>
  );
  return [
    { key: "gpus", label: t("servers.column.gpus"), body: gpus, live: true },
    {
      key: "health",
      label: (
        <>
          {t("health.title")}
          {server.has_problem ? (
            <WarningFilled className="tab-problem" aria-label={t("servers.summary.problem")} />
          ) : (
            warnings
          )}
        </>
      ),
      body: <HealthTab server={server} />,
      live: true,
    },
    { key: "mig", label: t("mig.title"), body: <MigTab server={server} />, live: true },
    { key: "history", label: t("history.title"), body: <HistoryTab server={server} />, live: false },
    ...(maySeePower
      ? [{ key: "power", label: t("power.title"), body: <PowerSetup server={server} />, live: false }]
      : []),
  ]
    .filter(({ key }) => !isNode || OF_A_NODE.includes(key))
    .map(({ key, label, body, live }) => ({
      key,
      label,
      // The notes are beneath the tabs, so that a trouble that comes or goes does not move them.
      children: (
        <div className="stack">
          {key === "gpus" ? (
            <ServerNotes server={server} />
          ) : (
            <BriefNotes server={key === "health" ? withoutFindings(server) : server} />
          )}
          <div
            className={`stack ${live && server.status === "offline" ? "stale" : ""} ${isUnwatched(server) ? "unwatched" : ""}`}
          >
            {body}
          </div>
        </div>
      ),
    }));
}

function LiveServer({ details }: { details: Details }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const server = useLiveServer(details);
  const [tabKey, setTabKey] = useUrlState("tab", "gpus");
  const tabs = useTabs(server, details);
  const hasAgent = !isCluster(server.pool_id);
  const active = tabs.find(({ key }) => key === tabKey)?.key ?? "gpus";
  return (
    <Page
      title={server.name}
      parent={{ to: "/servers", title: t("servers.title") }}
      beside={
        <>
          <ServerStatus server={server} />
          <PowerMark server={server} />
          <PoolMark server={server} />
          <SimulatedMark simulated={server.simulated} />
        </>
      }
      actions={
        <>
          {server.simulated && <InjectFault serverId={server.id} />}
          <MaintenanceAction server={server} />
          {hasAgent && <PowerMenu servers={[server]} />}
          <EditServer server={server} />
          {hasAgent && <DeleteServer server={server} onDeleted={() => navigate("/servers")} />}
        </>
      }
    >
      <Tabs destroyOnHidden activeKey={active} onChange={setTabKey} items={tabs} />
    </Page>
  );
}

export default function ServerPage() {
  const { t } = useTranslation();
  const { id = "" } = useParams();
  return (
    <Loaded query={useQuery(serverQuery(id))} parent={{ to: "/servers", title: t("servers.title") }}>
      {(details) => <LiveServer details={details} />}
    </Loaded>
  );
}
