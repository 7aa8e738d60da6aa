import { SettingOutlined } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";

/** Each group's sections, with the right that each needs. */
const GROUPS = {
  people: { users: "user.list", projects: "project.manage", "sign-in": "settings.view" },
  work: {
    quotas: "settings.view",
    bookings: "settings.view",
    containers: "settings.view",
    templates: "template.manage",
    prices: "settings.view",
  },
  storage: {
    homes: "everyone.manage",
    folders: "folder.manage",
    images: "settings.view",
    registries: "registry.view",
    retention: "settings.view",
  },
  servers: { power: "settings.view", pools: "pool.setup", alerts: "alert.view" },
  hub: { backups: "backup.view", hubs: "hub.view", file: "settings.apply" },
};

type Group = keyof typeof GROUPS;
export type SectionKey = { [Each in Group]: keyof (typeof GROUPS)[Each] }[Group];

/** Those that this user may open. */
export function useSettingsGroups() {
  const { t } = useTranslation();
  const { can } = useSession();
  return Object.entries(GROUPS)
    .map(([group, rights]) => ({
      title: t(`settings.group.${group as Group}`),
      sections: (Object.entries(rights) as [SectionKey, string][])
        .filter(([, right]) => can(right))
        .map(([key]) => ({ key, title: t(`settings.section.${key}`), path: `/settings?tab=${key}` })),
    }))
    .filter(({ sections }) => sections.length > 0);
}

/** For the jump dialog, once something is typed. */
export function useSettingsPlaces(typed: string) {
  const { t } = useTranslation();
  const sections = useSettingsGroups().flatMap(({ sections }) => sections);
  return typed.trim() ? sections.map((each) => ({ ...each, icon: SettingOutlined, note: t("settings.title") })) : [];
}
