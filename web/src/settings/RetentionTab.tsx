import type { ComponentType } from "react";
import { ImageCleanup } from "../images/ImageSettings";
import { LogSettings } from "../log/LogSettings";
import { TaskFileSettings } from "../results/TaskFileSettings";

/** Every `SettingsForm` by which something is deleted in time. */
const SECTIONS: Record<string, ComponentType> = {
  LogSettings,
  TaskFileSettings,
  ImageCleanup,
};

export function RetentionTab() {
  return Object.entries(SECTIONS).map(([name, Section]) => <Section key={name} />);
}
