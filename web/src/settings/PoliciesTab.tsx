import type { ComponentType } from "react";

/** Each is a feature's own `SettingsForm`. */
const SECTIONS: Record<string, ComponentType> = {};

export function PoliciesTab() {
  return Object.entries(SECTIONS).map(([name, Section]) => <Section key={name} />);
}
