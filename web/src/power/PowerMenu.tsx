import { App, Dropdown } from "antd";
import { t } from "i18next";
import { useRef, useState } from "react";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { openDialog } from "../ui/Dialogs";
import { PowerDialog } from "./PowerDialog";
import { cancelOperation, type PowerAction, type Server } from "./queries";
import "./power.css";

const ACTIONS = ["on", "off", "reboot"] as const;

const underWay = ({ power: { operation } }: Server) => (operation?.state === "failed" ? null : operation);

function obstacle(server: Server, action: PowerAction) {
  const { state, possible } = server.power;
  const operation = underWay(server);
  // A graceful shutdown that hangs can be forced, and the dialog offers that.
  if (operation && (action === "on" || operation.action === "on" || operation.force)) return "busy";
  if (state === "on" && action === "on") return "alreadyOn";
  if (state === "off" && action !== "on") return "alreadyOff";
  if (possible.includes(action)) return null;
  if (action === "on") return "noWayOn";
  return server.status === "online" ? "noWayOff" : "offline";
}

type OpenProps = { servers: Server[]; opener: HTMLElement | null; onClose: () => void };

function OpenMenu({ servers, opener, onClose }: OpenProps) {
  const { message } = App.useApp();
  const actions = ACTIONS.map((action) => {
    const obstacles = new Set(servers.map((server) => obstacle(server, action)));
    const why = obstacles.has(null) ? null : obstacles.size === 1 ? [...obstacles][0] : "none";
    return {
      key: action,
      disabled: Boolean(why),
      label: (
        <span className="power-item">
          {t(`power.action.${action}`)}
          {why && <small>{t(`power.obstacle.${why}`)}</small>}
        </span>
      ),
      onClick: () => openDialog(<PowerDialog servers={servers} action={action} />, opener),
    };
  });
  const operations = servers.flatMap((server) => underWay(server) ?? []);
  const cancel = {
    key: "cancel",
    label: t("power.cancelOperation", { count: operations.length }),
    onClick: () =>
      Promise.all(operations.map(({ id }) => cancelOperation(id))).catch((error) => message.error(error.message)),
  };
  const items = operations.length > 0 ? [...actions, { type: "divider" as const }, cancel] : actions;
  return (
    <Dropdown
      open
      onOpenChange={onClose}
      trigger={["click"]}
      placement="bottomRight"
      autoFocus
      // Or the Enter that chose an item would go on to press whatever has the focus next.
      menu={{ items, className: "power-menu", onClick: ({ domEvent }) => domEvent.preventDefault() }}
    >
      <span className="popup-anchor" />
    </Dropdown>
  );
}

/** For one server or a selection. An action is offered if any of them can take it. */
export function PowerMenu({ servers, ...look }: ActionProps & { servers: Server[] }) {
  const button = useRef<HTMLButtonElement>(null);
  const [open, setOpen] = useState(false);
  if (!useSession().can("server.power")) return null;
  function close() {
    setOpen(false);
    button.current?.focus({ preventScroll: true });
  }
  // The menu exists only while it is open, since each row of the fleet has one.
  return (
    <span className="popup-place">
      <Action ref={button} aria-haspopup="menu" aria-expanded={open} onClick={() => setOpen(!open)} {...look}>
        {t("power.title")}
        <span className="power-caret" />
      </Action>
      {open && <OpenMenu servers={servers} opener={button.current} onClose={close} />}
    </span>
  );
}
