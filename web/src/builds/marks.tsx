import { CheckCircleFilled, StopOutlined, SyncOutlined, WarningFilled } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { type Look, Status } from "../ui/Status";
import type { OwnImage } from "./queries";

const LOOKS: Record<OwnImage["state"], Look> = {
  working: { tone: "accent", icon: SyncOutlined },
  ready: { tone: "good", icon: CheckCircleFilled },
  failed: { tone: "bad", icon: WarningFilled },
  cancelled: { tone: "quiet", icon: StopOutlined },
};

export function BuildState({ state, origin }: Pick<OwnImage, "state" | "origin">) {
  const { t } = useTranslation();
  const word = state === "working" ? t(`builds.working.${origin}`) : t(`builds.state.${state}`);
  return <Status {...LOOKS[state]}>{word}</Status>;
}

/** The name as its owner typed it. */
export const shortName = ({ name }: OwnImage) => name.replace(/^.*\//, "").replace(/:latest$/, "");
