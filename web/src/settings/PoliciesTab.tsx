import type { ComponentType } from "react";
import { NetworkSettings } from "./NetworkSettings";

/** Each is a feature's own `SettingsForm`. */
const SECTIONS: Record<string, ComponentType> = {
  NetworkSettings,
};

export function PoliciesTab() {
  return Object.entries(SECTIONS).map(([name, Section]) => <Section key={name} />);
}
