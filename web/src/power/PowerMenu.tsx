import { App } from "antd";
import { t } from "i18next";
import { useSession } from "../session/useSession";
import type { ActionProps } from "../ui/Action";
import { openDialog } from "../ui/Dialogs";
import { MenuButton } from "../ui/MenuButton";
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

function itemsOf(servers: Server[], opener: HTMLElement | null, onError: (text: string) => void) {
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
      Promise.all(operations.map(({ id }) => cancelOperation(id))).catch((error) => onError(error.message)),
  };
  return operations.length > 0 ? [...actions, { type: "divider" as const }, cancel] : actions;
}

/** For one server or a selection. An action is offered if any of them can take it. */
export function PowerMenu({ servers, ...look }: ActionProps & { servers: Server[] }) {
  const { message } = App.useApp();
  return (
    useSession().can("server.power") && (
      <MenuButton {...look} items={(opener) => itemsOf(servers, opener, message.error)}>
        {t("power.title")}
        <span className="power-caret" />
      </MenuButton>
    )
  );
}
