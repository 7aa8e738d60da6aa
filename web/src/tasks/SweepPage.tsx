import { DownloadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useParams } from "react-router";
import { HistoryAction } from "../log/History";
import { Age } from "../ui/Age";
import { AtOnce } from "../ui/AtOnce";
import { Fact, Facts } from "../ui/Facts";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { SweepActions } from "./actions";
import { Duration, SweepProgress, sizeText } from "./marks";
import { type Sweep, sweepQuery, tasksQuery } from "./queries";
import { downloadSweep } from "./results";
import { TaskList } from "./TaskList";

function SweepView({ sweep }: { sweep: Sweep }) {
  const { t } = useTranslation();
  const { id, counts } = sweep;
  const anyTask = useQuery(tasksQuery({ sweep_id: id, limit: 1 })).data?.items[0];
  const actions = (
    <>
      <AtOnce
        type={sweep.ended_at && counts.succeeded > 0 ? "primary" : "default"}
        icon={<DownloadOutlined aria-hidden />}
        blockedBy={counts.queued + counts.running === sweep.total && t("tasks.sweep.noneEnded")}
        action={() => downloadSweep(id)}
      >
        {t("tasks.sweep.download")}
      </AtOnce>
      <HistoryAction inHeader title={sweep.name} about={id} />
      <SweepActions sweep={sweep} />
    </>
  );
  return (
    <Page title={sweep.name} parent={{ to: "/tasks?tab=sweeps", title: t("tasks.tab.sweeps") }} actions={actions}>
      <div className="panel sweep-panel">
        <SweepProgress sweep={sweep} />
        <Facts>
          <Fact label={t("containers.field.image")} wide>
            {anyTask?.image ?? <None />}
          </Fact>
          <Fact label={t("tasks.sweep.each")}>{anyTask ? sizeText(anyTask) : <None />}</Fact>
          <Fact label={t("tasks.sweep.atOnce")}>{sweep.max_running ?? t("tasks.sweep.asManyAsFit")}</Fact>
          <Fact label={t("containers.field.owner")}>{sweep.owner}</Fact>
          <Fact label={t("tasks.field.submitted")}>
            <Age time={sweep.created_at} />
          </Fact>
          <Fact label={t("tasks.field.duration")}>
            <Duration from={sweep.created_at} to={sweep.ended_at} />
          </Fact>
        </Facts>
      </div>
      <TaskList wanted={{ sweep_id: id }} />
    </Page>
  );
}

export default function SweepPage() {
  const { t } = useTranslation();
  const { id = "" } = useParams();
  return (
    <Loaded query={useQuery(sweepQuery(id))} parent={{ to: "/tasks?tab=sweeps", title: t("tasks.tab.sweeps") }}>
      {(sweep) => <SweepView key={id} sweep={sweep} />}
    </Loaded>
  );
}
