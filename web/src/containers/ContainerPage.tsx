import { useQuery } from "@tanstack/react-query";
import { lazy } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate, useParams } from "react-router";
import { join } from "shlex";
import { SaveButton } from "../builds/SaveButton";
import { MountsFact } from "../homes/MountsFact";
import { MoveHomeOffer } from "../homes/MoveHomeOffer";
import { formatCount, formatMibAsGib } from "../i18n/format";
import { formatDuration } from "../i18n/times";
import { IdleWarning } from "../load/IdleWarning";
import { History } from "../log/History";
import { PoolFact } from "../pools/marks";
import { isCluster } from "../pools/queries";
import { OpenButton, OpenOnceRunning } from "../ports/OpenButton";
import { PortsTab } from "../ports/PortsTab";
import { ReasonAlert } from "../queue/outlook";
import { SimulatedMark } from "../servers/marks";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Fact, Facts } from "../ui/Facts";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { partAsked } from "./asked";
import { ContainerActions } from "./ContainerActions";
import { ContainerLog } from "./ContainerLog";
import { HeldGpus } from "./HeldGpus";
import { ContainerState, Pull, ServerLink } from "./marks";
import { type Container, containerQuery, hasEnded } from "./queries";
import "./containers.css";

const FilesTab = lazy(() => import("../files/FilesTab"));
const LoadTab = lazy(() => import("../load/LoadTab"));
const TerminalTab = lazy(() => import("../terminal/TerminalTab"));
const SshTab = lazy(() => import("../ssh/SshTab"));

const SHORT_COMMAND_CHARS = 140;

function Command({ line }: { line: string }) {
  if (line.length <= SHORT_COMMAND_CHARS) return <code>{line}</code>;
  return (
    <details className="long-command">
      <summary>
        <code>{line}</code>
      </summary>
    </details>
  );
}

function ContainerFacts({ container }: { container: Container }) {
  const { t } = useTranslation();
  const { command, gpu_uuids, docker_id, started_at, cpus, memory_mib } = container;
  const part = partAsked(container);
  const variables = Object.keys(container.env ?? {});
  return (
    <Facts>
      <Fact label={t("containers.field.image")} wide>
        {container.image}
      </Fact>
      <Fact label={t("containers.field.server")}>
        <ServerLink container={container} />
      </Fact>
      <PoolFact work={container} />
      <Fact label={t("containers.field.owner")}>{container.owner}</Fact>
      <Fact label={t("containers.field.created")}>
        <Age time={container.created_at} />
      </Fact>
      <Fact label={t("containers.field.gpus")}>
        {gpu_uuids.length === 0
          ? part
            ? t("containers.partAsked", { part })
            : t("containers.gpusAsked", { count: container.gpus })
          : container.mig_profile
            ? t("containers.gpu.instance")
            : container.share
              ? t("containers.size.share", { share: part })
              : formatCount(gpu_uuids.length)}
      </Fact>
      {container.mig_profile && (
        <>
          <Fact label={t("containers.field.migProfile")}>{container.mig_profile}</Fact>
          <Fact label={t("containers.field.migUuid")} wide>
            {container.mig_uuid ? <code>{container.mig_uuid}</code> : <None />}
          </Fact>
        </>
      )}
      {container.project_name && <Fact label={t("projects.field")}>{container.project_name}</Fact>}
      {container.time_limit_s && (
        <Fact label={t("containers.field.timeLimit")}>{formatDuration(container.time_limit_s)}</Fact>
      )}
      <Fact label={t("containers.field.cpus")}>{cpus ? formatCount(cpus) : t("containers.fairPart")}</Fact>
      <Fact label={t("containers.field.memory")}>
        {memory_mib ? t("servers.host.gib", { gib: formatMibAsGib(memory_mib) }) : t("containers.fairPart")}
      </Fact>
      <Fact label={t("containers.field.started")}>{started_at ? <Age time={started_at} /> : <None />}</Fact>
      <Fact label={t(isCluster(container.assigned_pool_id) ? "pools.containerId" : "containers.field.dockerId")}>
        {docker_id ? <Clip className="mono" text={docker_id} /> : <None />}
      </Fact>
      <Fact label={t("containers.field.command")} wide>
        {command ? <Command line={join(command)} /> : t("containers.imageCommand")}
      </Fact>
      <MountsFact container={container} />
      {container.exit_code !== null && <Fact label={t("containers.field.exitCode")}>{container.exit_code}</Fact>}
      {variables.length > 0 && (
        <Fact label={t("containers.field.environment")}>
          <code>{variables.join(" ")}</code>
        </Fact>
      )}
    </Facts>
  );
}

function Summary({ container }: { container: Container }) {
  const { t } = useTranslation();
  return (
    <>
      <ContainerFacts container={container} />
      {container.assigned_server_id && container.gpu_uuids.length > 0 && (
        <HeldGpus container={container} serverId={container.assigned_server_id} />
      )}
      <h2>{t("ui.log.title")}</h2>
      <ContainerLog container={container} />
    </>
  );
}

const HistoryTab = ({ container }: { container: Container }) => <History about={container.id} />;

function ContainerTabs({ container }: { container: Container }) {
  const { t } = useTranslation();

  const tabs = [
    { key: "summary", label: t("containers.summary"), Body: Summary },
    { key: "terminal", label: t("terminal.title"), Body: TerminalTab, keep: true },
    { key: "files", label: t("files.title"), Body: FilesTab },
    { key: "ssh", label: t("ssh.title"), Body: SshTab },
    { key: "ports", label: t("ports.title"), Body: PortsTab },
    { key: "load", label: t("load.title"), Body: LoadTab },
    { key: "history", label: t("log.history"), Body: HistoryTab },
  ];
  return <PageTabs tabs={tabs} given={{ container }} />;
}

export default function ContainerPage() {
  const { t } = useTranslation();
  const { id = "" } = useParams();
  const navigate = useNavigate();
  const parent = { to: "/containers", title: t("containers.title") };
  return (
    <Loaded query={useQuery(containerQuery(id))} parent={parent}>
      {(container) => (
        <Page
          title={container.name}
          parent={parent}
          beside={
            <>
              <ContainerState container={container} />
              <SimulatedMark simulated={container.simulated} />
            </>
          }
          actions={
            <>
              {!hasEnded(container) && <OpenButton type="primary" container={container} />}
              <SaveButton container={container} />
              <ContainerActions container={container} onDeleted={() => navigate("/containers")} />
            </>
          }
        >
          {container.pull ? (
            <div className="panel pull-panel">
              <Pull {...container.pull} />
            </div>
          ) : (
            <ReasonAlert work={container} failed={container.state === "failed"} />
          )}
          <MoveHomeOffer code={container.reason_code} reason={container.reason} owner={container.owner} />
          <OpenOnceRunning container={container} />
          <IdleWarning container={container} />
          <ContainerTabs container={container} />
        </Page>
      )}
    </Loaded>
  );
}
