import {
  ClockCircleOutlined,
  DeleteOutlined,
  PauseCircleOutlined,
  PlayCircleFilled,
  QuestionCircleOutlined,
  StopOutlined,
  SyncOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatBytes } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Progress } from "../ui/Progress";
import { type Look, Status } from "../ui/Status";
import type { Container } from "./queries";

const LOOKS: Record<Container["state"], Look> = {
  queued: { tone: "quiet", icon: ClockCircleOutlined },
  starting: { tone: "accent", icon: SyncOutlined },
  running: { tone: "good", icon: PlayCircleFilled },
  stopping: { tone: "accent", icon: PauseCircleOutlined },
  stopped: { tone: "quiet", icon: StopOutlined },
  failed: { tone: "bad", icon: WarningFilled },
  unknown: { tone: "warning", icon: QuestionCircleOutlined },
};

export const STATES = Object.keys(LOOKS) as Container["state"][];

export function ContainerState({
  container: { state, deleting },
}: {
  container: Pick<Container, "state" | "deleting">;
}) {
  const { t } = useTranslation();
  const look = deleting ? ({ tone: "quiet", icon: DeleteOutlined } as const) : LOOKS[state];
  return <Status {...look}>{deleting ? t("containers.deleting") : t(`containers.state.${state}`)}</Status>;
}

export function Pull({ done_bytes, total_bytes }: NonNullable<Container["pull"]>) {
  const { t } = useTranslation();
  const done = formatBytes(done_bytes);
  const label = total_bytes
    ? t("containers.pullingOf", { done, total: formatBytes(total_bytes) })
    : t("containers.pulling");
  return <Progress label={label} done={done_bytes} total={total_bytes} />;
}

type Placed = Pick<Container, "assigned_server_id" | "server_name">;

export function ServerLink({ container: { assigned_server_id, server_name } }: { container: Placed }) {
  if (!assigned_server_id || !server_name) return <None />;
  return (
    <Link to={`/servers/${assigned_server_id}`}>
      <Clip text={server_name} />
    </Link>
  );
}
