import { Select } from "antd";
import type { ComponentType } from "react";
import { useTranslation } from "react-i18next";
import { Link, useNavigate } from "react-router";
import { AlertChannels } from "../alerts/AlertChannels";
import { BackupsTab } from "../backups/BackupsTab";
import { BookingSettings } from "../bookings/BookingSettings";
import { BuildSettings } from "../builds/BuildSettings";
import { FoldersTab } from "../folders/FoldersTab";
import { HomeSettings } from "../homes/HomeSettings";
import { HomesTab } from "../homes/HomesTab";
import { HubsTab } from "../hubs/HubsTab";
import { AllowedImages, ImageCleanup } from "../images/ImageSettings";
import { RegistriesTab } from "../images/RegistriesTab";
import { IdleSettings, ShareSettings } from "../load/settings";
import { LogSettings } from "../log/LogSettings";
import { MailSettings } from "../notices/MailSettings";
import { PoolsTab } from "../pools/PoolsTab";
import { DemandSettings } from "../power/DemandSettings";
import { ProjectsTab } from "../projects/ProjectsTab";
import { QueueSettings } from "../quotas/QueueSettings";
import { TaskFileSettings } from "../results/TaskFileSettings";
import { SignInTab } from "../session/SignInTab";
import { TemplatesTab } from "../templates/TemplatesTab";
import { Page } from "../ui/Page";
import { useUrlState } from "../ui/useUrlState";
import { PriceSettings } from "../usage/PriceSettings";
import { NetworkSettings } from "./NetworkSettings";
import { SettingsFile } from "./SettingsFile";
import { type SectionKey, useSettingsGroups } from "./sections";
import { UsersTab } from "./UsersTab";

import "./settings.css";

/** Each part is a feature's own. */
const PARTS: Record<SectionKey, Record<string, ComponentType>> = {
  users: { UsersTab },
  projects: { ProjectsTab },
  "sign-in": { SignInTab },
  quotas: { QueueSettings },
  bookings: { BookingSettings },
  containers: { IdleSettings, ShareSettings, NetworkSettings },
  templates: { TemplatesTab },
  prices: { PriceSettings },
  homes: { HomeSettings, HomesTab },
  folders: { FoldersTab },
  images: { AllowedImages, BuildSettings, ImageCleanup },
  registries: { RegistriesTab },
  retention: { LogSettings, TaskFileSettings },
  power: { DemandSettings },
  pools: { PoolsTab },
  alerts: { AlertChannels, MailSettings },
  backups: { BackupsTab },
  hubs: { HubsTab },
  file: { SettingsFile },
};

export default function SettingsPage() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const [asked] = useUrlState("tab");
  const groups = useSettingsGroups();
  const shown = groups.flatMap(({ sections }) => sections).find(({ key }) => key === asked)?.key ?? "users";
  return (
    <Page title={t("settings.title")}>
      <div className="settings">
        <nav aria-label={t("settings.sections")}>
          {groups.map(({ title, sections }) => (
            <div key={title}>
              <h2 className="quiet">{title}</h2>
              {sections.map(({ key, title, path }) => (
                <Link key={key} to={path} data-node-key={key} aria-current={key === shown && "page"}>
                  {title}
                </Link>
              ))}
            </div>
          ))}
        </nav>
        <Select
          aria-label={t("settings.sections")}
          listHeight={420}
          value={shown}
          options={groups.map(({ title, sections }) => ({
            label: title,
            options: sections.map(({ key, title }) => ({ value: key, label: title })),
          }))}
          onChange={(key) => navigate(`?tab=${key}`)}
        />
        <div className="stack">
          {Object.entries(PARTS[shown]).map(([name, Part]) => (
            <Part key={name} />
          ))}
        </div>
      </div>
    </Page>
  );
}
