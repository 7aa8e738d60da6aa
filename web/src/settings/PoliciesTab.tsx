import type { ComponentType } from "react";
import { BookingSettings } from "../bookings/BookingSettings";
import { BuildSettings } from "../builds/BuildSettings";
import { AllowedImages } from "../images/ImageSettings";
import { IdleSettings, ShareSettings } from "../load/settings";
import { MailSettings } from "../notices/MailSettings";
import { DemandSettings } from "../power/DemandSettings";
import { PriceSettings } from "../usage/PriceSettings";
import { NetworkSettings } from "./NetworkSettings";

/** Each is a feature's own `SettingsForm`. */
const SECTIONS: Record<string, ComponentType> = {
  BookingSettings,
  DemandSettings,
  IdleSettings,
  ShareSettings,
  NetworkSettings,
  MailSettings,
  AllowedImages,
  BuildSettings,
  PriceSettings,
};

export function PoliciesTab() {
  return Object.entries(SECTIONS).map(([name, Section]) => <Section key={name} />);
}
