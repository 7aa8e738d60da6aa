import {
  CheckCircleFilled,
  ExclamationCircleFilled,
  EyeInvisibleOutlined,
  SyncOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { t } from "i18next";
import { Link } from "react-router";
import type { Server } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Fact } from "../ui/Facts";
import { type Look, Status } from "../ui/Status";
import { isCluster, type Pool } from "./queries";
import "./pools.css";

const LOOKS: Record<Pool["status"], Look> = {
  online: { tone: "good", icon: CheckCircleFilled },
  connecting: { tone: "accent", icon: SyncOutlined },
  offline: { tone: "bad", icon: WarningFilled },
};

export function PoolStatus({ pool: { status, problem } }: { pool: Pool }) {
  const look: Look =
    status === "online" && problem ? { tone: "warning", icon: ExclamationCircleFilled } : LOOKS[status];
  return <Status {...look}>{t(`pools.status.${status}`)}</Status>;
}

export function PoolMark({ server: { pool_id, pool_name } }: { server: Pick<Server, "pool_id" | "pool_name"> }) {
  return (
    isCluster(pool_id) && (
      <span className="badge pool-mark clip" title={t("pools.nodeOf", { name: pool_name })}>
        {pool_name}
      </span>
    )
  );
}

export function PoolFact({ work }: { work: { assigned_pool_id: string | null; pool_name: string | null } }) {
  return isCluster(work.assigned_pool_id) && <Fact label={t("pools.field")}>{work.pool_name}</Fact>;
}

export const isUnwatched = ({ watched, status }: Server) => watched === false && status === "online";

/** Why a node's figures are unknown, and the way to them. */
export function Unwatched({ server }: { server: Server }) {
  const mayInstall = useSession().can("pool.setup");
  return (
    <p className="note-line">
      <Status tone="quiet" icon={EyeInvisibleOutlined}>
        {t("pools.unwatched")}{" "}
        {mayInstall ? (
          <Link to={`/settings?tab=pools&watcher=${server.pool_id}`}>{t("pools.watcher.install")}</Link>
        ) : (
          t("pools.askAdmin")
        )}
      </Status>
    </p>
  );
}
