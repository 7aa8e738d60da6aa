import {
  CheckCircleOutlined,
  ClockCircleOutlined,
  LoadingOutlined,
  MinusCircleOutlined,
  PoweroffOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { t } from "i18next";
import { translated } from "../i18n/sentences";
import { Explained } from "../ui/Explained";
import { type Look, Status } from "../ui/Status";
import type { Operation, Server } from "./queries";
import "./power.css";

const WORKING: Look = { tone: "accent", icon: LoadingOutlined };

export const OPERATION_LOOK: Record<Operation["state"], Look> = {
  draining: { tone: "accent", icon: ClockCircleOutlined },
  preparing: WORKING,
  sending: WORKING,
  settling: WORKING,
  succeeded: { tone: "good", icon: CheckCircleOutlined },
  failed: { tone: "bad", icon: WarningFilled },
  cancelled: { tone: "quiet", icon: MinusCircleOutlined },
};

export function PowerState({ state }: { state: NonNullable<Server["power"]["state"]> }) {
  return (
    <Status tone={state === "on" ? "good" : "quiet"} icon={PoweroffOutlined}>
      {t(`power.state.${state}`)}
    </Status>
  );
}

/** Nothing for a server that is simply online: that it has power goes without saying. */
export function PowerMark({ server: { power, status } }: { server: Server }) {
  const { operation, state, bmc_problem } = power;
  if (operation) {
    const stage = operation.state === "failed" ? "failed" : "working";
    return (
      <Explained className="power-mark" why={translated(operation.detail)}>
        <Status {...OPERATION_LOOK[operation.state]}>
          {operation.state === "draining" ? t("power.mark.draining") : t(`power.mark.${stage}.${operation.action}`)}
        </Status>
      </Explained>
    );
  }
  if (bmc_problem) {
    return (
      <Explained className="power-mark" why={translated(bmc_problem)}>
        <Status tone="warning" icon={WarningFilled}>
          {t("power.mark.bmcProblem")}
        </Status>
      </Explained>
    );
  }
  if (state === null || power.asleep || (state === "on" && status === "online")) return null;
  return (
    <span className="power-mark">
      {state === "on" && power.down_on_purpose ? (
        <Status {...WORKING}>{t("power.mark.starting")}</Status>
      ) : (
        <PowerState state={state} />
      )}
    </span>
  );
}
