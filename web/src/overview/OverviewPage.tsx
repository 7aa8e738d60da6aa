import { ExperimentOutlined, PlusOutlined, ScheduleOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { lazy, Suspense, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { FailedBackup } from "../backups/FailedBackup";
import { ClassesButton } from "../classes/ClassesButton";
import { HistoryCharts } from "../history/HistoryCharts";
import { PoolsCard } from "../pools/PoolsCard";
import { NoServers } from "../servers/NoServers";
import { useSession } from "../session/useSession";
import { OwnTasks } from "../tasks/OwnTasks";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Status } from "../ui/Status";
import { Checklist } from "../welcome/Checklist";
import { openStart, openSubmit } from "./dialogs";
import { FreeNow } from "./FreeNow";
import { GpuMap } from "./map/GpuMap";
import { OwnWork } from "./OwnWork";
import { Holders, IdleWork, WaitingWork } from "./people";
import { gpuTotal, type Overview, overviewQuery } from "./queries";
import { Troubles } from "./Troubles";
import "./overview.css";

const InjectFault = lazy(async () => ({ default: (await import("../health/InjectFault")).InjectFault }));

function Totals({ overview }: { overview: Overview }) {
  const { t } = useTranslation();
  const { online_count, server_count, simulated_count } = overview;
  return (
    <div className="totals">
      <Link to="/servers">{t("overview.online", { online: online_count, count: server_count })}</Link>
      <span className="quiet">{t("overview.gpus", { count: gpuTotal(overview) })}</span>
      {simulated_count > 0 && (
        <Status tone="quiet" icon={ExperimentOutlined}>
          {t("overview.simulated", { count: simulated_count })}
        </Status>
      )}
    </div>
  );
}

function Glance({ overview }: { overview: Overview }) {
  const { can } = useSession();
  const personal = can("container.create") && !can("everyone.manage");
  // Settled once, so that a new fault moves nothing under the pointer.
  const [muchBroken] = useState(overview.trouble_count > 2);
  return (
    <div className="overview" data-personal={personal}>
      <div className="overview-main">
        {personal && <OwnWork overview={overview} />}
        {personal && <OwnTasks />}
        <FreeNow overview={overview} personal={personal} />
        <PoolsCard />
        {gpuTotal(overview) > 0 && <GpuMap overview={overview} />}
      </div>
      <div className="overview-side" data-much-broken={muchBroken}>
        <Troubles overview={overview} />
        <WaitingWork waiting={overview.waiting} waiting_count={overview.waiting_count} />
      </div>
      <div className="overview-people">
        <Holders holders={overview.holders} holder_count={overview.holder_count} />
        <IdleWork overview={overview} />
      </div>
    </div>
  );
}

/** A pool can be broken before it has shown a node. */
function NoFleet({ overview, guided }: { overview: Overview; guided: boolean }) {
  if (guided) return overview.trouble_count > 0 && <Troubles overview={overview} />;
  if (!overview.trouble_count) return <NoServers />;
  return (
    <div className="overview">
      <div className="overview-main">
        <NoServers />
      </div>
      <Troubles overview={overview} />
    </div>
  );
}

export default function OverviewPage() {
  const { t } = useTranslation();
  const query = useQuery(overviewQuery);
  const fleet = query.data?.server_count ? query.data : undefined;
  const { can } = useSession();
  const checklist = can("server.maintain") && query.data?.checklist;
  const actions = fleet && (
    <>
      {fleet.simulated_count > 0 && can("server.drill") && (
        <Suspense>
          <InjectFault />
        </Suspense>
      )}
      <ClassesButton />
      {/* On a phone, a third button does not fit beside Classes. */}
      {can("task.submit") && !can("class.manage") && (
        <Button icon={<ScheduleOutlined aria-hidden />} onClick={openSubmit}>
          {t("tasks.new.tasks")}
        </Button>
      )}
      {can("container.create") && (
        <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => openStart()}>
          {t("containers.form.title")}
        </Button>
      )}
    </>
  );
  return (
    <Page title={t("overview.title")} beside={fleet && <Totals overview={fleet} />} actions={actions}>
      <FailedBackup />
      {checklist && <Checklist checklist={checklist} />}
      <Loaded query={query}>
        {(all) => (fleet ? <Glance overview={fleet} /> : <NoFleet overview={all} guided={!!checklist} />)}
      </Loaded>
      {fleet && <HistoryCharts />}
    </Page>
  );
}
