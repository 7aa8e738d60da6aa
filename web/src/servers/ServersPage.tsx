import { useQuery } from "@tanstack/react-query";
import { Checkbox, Segmented, Select } from "antd";
import { useTranslation } from "react-i18next";
import { LaggingAgents } from "../backups/LaggingAgents";
import { InjectFault } from "../health/InjectFault";
import { isCluster, usePools } from "../pools/queries";
import { useSession } from "../session/useSession";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { AddButton } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { useUrlState } from "../ui/useUrlState";
import { AddServer } from "./AddServer";
import { FleetSummary } from "./FleetSummary";
import { NoServers } from "./NoServers";
import { type Brief, fleetQuery } from "./queries";
import { ServersTable } from "./ServersTable";
import { SelectAll, Selection, SelectionBar } from "./selection";
import "./servers.css";

const FILTERS: Record<string, (server: Brief) => boolean> = {
  online: (server) => server.status === "online",
  offline: (server) => server.status === "offline" && !server.asleep,
  free: (server) => server.free_gpu_count > 0,
  problem: (server) => server.has_problem,
  maintenance: (server) => server.under_maintenance,
};

function Fleet({ servers }: { servers: Brief[] }) {
  const { t } = useTranslation();
  const [view, setView] = useUrlState("view", "gpus");
  const [compact, setCompact] = useUrlState("compact");
  const filters = useFilters("status");
  const pools = usePools();
  const [askedPoolId, setPoolId] = useUrlState("pool");
  const poolId = pools.find(({ id }) => id === askedPoolId)?.id ?? "";
  const shown = servers
    .filter(({ pool_id }) => !poolId || pool_id === poolId)
    .filter(FILTERS[filters.choice] ?? (() => true))
    .filter(({ name, ip_address, gpu_models }) => filters.finds(name, ip_address, ...gpu_models));
  const switchable = shown.filter(({ pool_id }) => !isCluster(pool_id));
  return (
    <Selection>
      <FleetSummary servers={servers} />
      <div className="inline">
        <Segmented
          aria-label={t("servers.view.label")}
          value={view}
          onChange={setView}
          options={[
            { value: "gpus", label: t("servers.view.gpus") },
            { value: "images", label: t("servers.view.images") },
          ]}
        />
        <Filters
          filters={filters}
          searchLabel={t("servers.search")}
          choiceLabel={t("servers.column.status")}
          choices={[
            { value: "", label: t("servers.filter.all") },
            { value: "online", label: t("servers.status.online") },
            { value: "offline", label: t("servers.status.offline") },
            { value: "free", label: t("servers.filter.free") },
            { value: "problem", label: t("servers.filter.problem") },
            { value: "maintenance", label: t("servers.filter.maintenance") },
          ]}
        />
        {pools.length > 1 && (
          <Select
            className="filter"
            aria-label={t("pools.field")}
            value={poolId}
            onChange={setPoolId}
            options={[
              { value: "", label: t("pools.any") },
              ...pools.map(({ id, name }) => ({ value: id, label: name })),
            ]}
          />
        )}
        <span className="inline push">
          <SelectAll servers={switchable} />
          <Checkbox checked={!!compact} onChange={({ target }) => setCompact(target.checked ? "1" : "")}>
            {t("servers.compact")}
          </Checkbox>
        </span>
      </div>
      <SelectionBar servers={switchable} />
      {shown.length === 0 ? (
        <NoMatch filters={filters} onClear={() => setPoolId("")} />
      ) : (
        <ServersTable servers={shown} view={view === "images" ? "images" : "gpus"} compact={!!compact} />
      )}
    </Selection>
  );
}

export default function ServersPage() {
  const { t } = useTranslation();
  const mayAdd = useSession().can("join-token.create");
  const query = useQuery(fleetQuery);
  return (
    <Page
      title={t("servers.title")}
      actions={
        !!query.data?.length && (
          <>
            {query.data?.some(({ simulated }) => simulated) && <InjectFault />}
            {mayAdd && <AddButton dialog={<AddServer />}>{t("servers.add.title")}</AddButton>}
          </>
        )
      }
    >
      <LaggingAgents />
      <Loaded query={query}>{(servers) => (servers.length > 0 ? <Fleet servers={servers} /> : <NoServers />)}</Loaded>
    </Page>
  );
}
