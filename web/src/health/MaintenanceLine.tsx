import { MessageOutlined, ToolOutlined } from "@ant-design/icons";
import { t } from "i18next";
import { formatTime } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Age } from "../ui/Age";
import { openDialog } from "../ui/Dialogs";
import { type Look, Status } from "../ui/Status";
import { MaintenanceDialog, type Target } from "./MaintenanceDialog";
import type { Maintenance } from "./queries";

function stageOf({ state, drained_at, stop_at }: Maintenance) {
  if (state !== "draining") return state;
  return drained_at ? "drained" : stop_at ? "stopping" : "draining";
}

export function MaintenanceLine({ server, gpu, subject }: Target & { subject?: string }) {
  const mayMaintain = useSession().can("server.maintain");
  const { maintenance } = gpu ?? server;
  if (!maintenance) return null;
  const { state, note, set_by, set_at, stop_at } = maintenance;
  const open = state === "open";
  const look: Look = open ? { tone: "quiet", icon: MessageOutlined } : { tone: "warning", icon: ToolOutlined };
  return (
    <p className="note-line">
      <Status {...look}>
        {subject && <b>{subject}</b>}
        {t(`health.maintenance.stage.${stageOf(maintenance)}`, { time: stop_at && formatTime(stop_at) })}
        {note && <q>{note}</q>}
        <span className="quiet byline">
          {t("health.maintenance.by", { name: set_by })}
          <Age time={set_at} />
        </span>
        {mayMaintain && (
          <button
            type="button"
            className="text-link"
            onClick={() => openDialog(<MaintenanceDialog server={server} gpu={gpu} proposed="open" />)}
          >
            {open ? t("health.maintenance.editNote") : t("health.maintenance.verb.reopen")}
          </button>
        )}
      </Status>
    </p>
  );
}
