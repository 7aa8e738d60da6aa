import {
  CheckCircleOutlined,
  ClockCircleOutlined,
  LoadingOutlined,
  MinusCircleOutlined,
  PoweroffOutlined,
  WarningFilled,
} from "@ant-design/icons";
import { Tooltip } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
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
  const { t } = useTranslation();
  return (
    <Status tone={state === "on" ? "good" : "quiet"} icon={PoweroffOutlined}>
      {t(`power.state.${state}`)}
    </Status>
  );
}

function Explained({ why, children }: { why: string; children: ReactNode }) {
  return (
    <Tooltip title={why} trigger={["hover", "focus"]}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard needs a way to the explanation */}
      <span className="power-mark" tabIndex={0}>
        {children}
      </span>
    </Tooltip>
  );
}

/** Nothing for a server that is simply online: that it has power goes without saying. */
export function PowerMark({ server: { power, status } }: { server: Server }) {
  const { t } = useTranslation();
  const { operation, state, bmc_problem } = power;
  if (operation) {
    const stage = operation.state === "failed" ? "failed" : "working";
    return (
      <Explained why={operation.detail}>
        <Status {...OPERATION_LOOK[operation.state]}>
          {operation.state === "draining" ? t("power.mark.draining") : t(`power.mark.${stage}.${operation.action}`)}
        </Status>
      </Explained>
    );
  }
  if (bmc_problem) {
    return (
      <Explained why={bmc_problem}>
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
