import type { ComponentType } from "react";
import { BuildSettings } from "../builds/BuildSettings";
import { HomeSettings } from "../homes/HomeSettings";
import { AllowedImages, ImageCleanup } from "../images/ImageSettings";
import { MailSettings } from "../notices/MailSettings";
import { QueueSettings } from "../quotas/QueueSettings";
import { TaskFileSettings } from "../results/TaskFileSettings";
import { IdleSettings, ShareSettings } from "../usage/settings";
import { NetworkSettings } from "./NetworkSettings";

/** Each is a feature's own `SettingsForm`. */
const SECTIONS: Record<string, ComponentType> = {
  QueueSettings,
  IdleSettings,
  ShareSettings,
  HomeSettings,
  NetworkSettings,
  MailSettings,
  AllowedImages,
  ImageCleanup,
  BuildSettings,
  TaskFileSettings,
};

export function PoliciesTab() {
  return Object.entries(SECTIONS).map(([name, Section]) => <Section key={name} />);
}
