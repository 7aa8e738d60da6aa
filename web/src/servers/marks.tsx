import {
  AppstoreOutlined,
  CheckCircleFilled,
  CheckCircleOutlined,
  ExclamationCircleFilled,
  FireOutlined,
  LockOutlined,
  MinusCircleOutlined,
  MoonOutlined,
  PieChartOutlined,
  StopOutlined,
  ThunderboltOutlined,
  ToolOutlined,
  UserOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { t } from "i18next";
import type { ReactNode } from "react";
import { formatList } from "../i18n/format";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { type Look, Status } from "../ui/Status";
import type { Gpu, Server } from "./queries";

const STATUS: Record<Server["status"], Look> = {
  online: { tone: "good", icon: CheckCircleFilled },
  offline: { tone: "quiet", icon: StopOutlined },
};

const AVAILABILITY: Record<Gpu["availability"], Look> = {
  free: { tone: "good", icon: CheckCircleOutlined },
  allocated: { tone: "accent", icon: LockOutlined },
  shared: { tone: "accent", icon: PieChartOutlined },
  mig: { tone: "accent", icon: AppstoreOutlined },
  cordoned: { tone: "warning", icon: ToolOutlined },
  outside: { tone: "quiet", icon: UserOutlined },
  unavailable: { tone: "quiet", icon: MinusCircleOutlined },
};

const THROTTLES: Record<Gpu["throttles"][number], Look> = {
  thermal: { tone: "warning", icon: FireOutlined },
  power: { tone: "quiet", icon: ThunderboltOutlined },
};

/** Green means usable: a server that is online but closed or troubled is orange, and its notes say why. */
export function ServerStatus({ server }: { server: Server }) {
  if (server.power.asleep) {
    return (
      <Status tone="quiet" icon={MoonOutlined}>
        {t(`power.demand.state.${server.power.waking ? "waking" : "asleep"}`)}
      </Status>
    );
  }
  const amiss = server.status === "online" && (!!server.closed || server.has_problem);
  const look: Look = amiss ? { tone: "warning", icon: ExclamationCircleFilled } : STATUS[server.status];
  return <Status {...look}>{t(`servers.status.${server.status}`)}</Status>;
}

export function LastOnline({ server }: { server: Server }) {
  if (!server.last_online_at) return t("servers.never");
  if (server.status === "offline") return <Age time={server.last_online_at} />;
  return <time dateTime={server.last_online_at}>{t("servers.now")}</time>;
}

export function SimulatedMark({ simulated }: { simulated: boolean }) {
  return simulated && <span className="badge">{t("servers.simulated")}</span>;
}

function GpuFault({ health }: { health: Gpu["health"] }) {
  if (health === "ok") return null;
  return (
    <Status tone="bad" icon={WarningFilled}>
      {t(`servers.health.${health}`)}
    </Status>
  );
}

export function GpuState({ gpu }: { gpu: Gpu }) {
  if (gpu.health !== "ok") return <GpuFault health={gpu.health} />;
  // The shorter word leaves room for the holder's name.
  const word = gpu.outsider ? t("overview.map.state.outside") : t(`servers.availability.${gpu.availability}`);
  return <Status {...AVAILABILITY[gpu.availability]}>{word}</Status>;
}

/** One small cell for each GPU: hollow when free, filled when taken, a warning sign at a fault. */
export function GpuCells({ server, free }: { server: Server; free: number }) {
  if (server.gpus.length === 0) return <None />;
  return (
    <span className="gpu-cells">
      {server.status === "online" && (
        <span className="gpu-cells-text">{t("servers.freeOf", { free, total: server.gpus.length })}</span>
      )}
      <span aria-hidden>
        {server.gpus.map(({ ordinal, health, availability }) =>
          health === "ok" ? (
            <i key={ordinal} data-tone={AVAILABILITY[availability].tone} data-availability={availability} />
          ) : (
            <WarningFilled key={ordinal} data-tone="bad" />
          ),
        )}
      </span>
    </span>
  );
}

export function Throttles({ gpu: { throttles } }: { gpu: Gpu }) {
  // A busy GPU at its power limit is working as designed, so that is said quietly.
  return throttles.map((throttle) => (
    <Status key={throttle} {...THROTTLES[throttle]}>
      {t(`health.throttle.${throttle}`)}
    </Status>
  ));
}

/** The same as signs alone, where a row has no room for the words. */
export function ThrottleSigns({ gpu: { throttles } }: { gpu: Gpu }) {
  return throttles.map((throttle) => {
    const { tone, icon: Icon } = THROTTLES[throttle];
    const words = t(`health.throttle.${throttle}`);
    return (
      <span key={throttle} role="img" aria-label={words} title={words}>
        <Icon aria-hidden data-tone={tone} />
      </span>
    );
  });
}

/** Its state, and whose containers hold it. */
export function GpuHolders({ gpu, children }: { gpu: Gpu; children?: ReactNode }) {
  return (
    <span className="gpu-holders">
      <GpuState gpu={gpu} />
      {gpu.owners.length > 0 && <Clip className="quiet" text={formatList(gpu.owners)} />}
      {gpu.outsider && <Clip className="quiet" text={gpu.outsider} />}
      {children}
    </span>
  );
}
