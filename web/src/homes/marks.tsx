import { ExclamationCircleFilled } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { formatDiskBytes } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Progress } from "../ui/Progress";
import { Status } from "../ui/Status";
import type { Home } from "./queries";

export function Place({ home: { place, server_name, shared_root, path } }: { home: Home }) {
  const { t } = useTranslation();
  if (place === "none") return <span className="quiet">{t("homes.notMade")}</span>;
  if (place === "shared") return <Clip text={t("homes.sharedDisk", { name: shared_root })} />;
  return <Clip text={path ?? server_name ?? t("homes.deletedServer")} />;
}

export function Size({ bytes }: { bytes: number | null }) {
  const { t } = useTranslation();
  return bytes === null ? <span className="quiet">{t("homes.notMeasured")}</span> : formatDiskBytes(bytes);
}

export function Quota({ home: { quota_bytes, over_quota } }: { home: Home }) {
  const { t } = useTranslation();
  if (quota_bytes === null) return <None />;
  const size = formatDiskBytes(quota_bytes);
  if (!over_quota) return size;
  return (
    <Status tone="warning" icon={ExclamationCircleFilled}>
      {t("homes.over", { size })}
    </Status>
  );
}

export function MoveProgress({ move }: { move: NonNullable<Home["move"]> }) {
  const { t } = useTranslation();
  const { server_name: server, done_bytes, total_bytes } = move;
  return <Progress label={t("homes.moving", { server })} done={done_bytes} total={total_bytes} />;
}
