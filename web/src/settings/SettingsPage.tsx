import { useTranslation } from "react-i18next";
import { AlertChannels } from "../alerts/AlertChannels";
import { BackupsTab } from "../backups/BackupsTab";
import { FoldersTab } from "../folders/FoldersTab";
import { HomesTab } from "../homes/HomesTab";
import { HubsTab } from "../hubs/HubsTab";
import { RegistriesTab } from "../images/RegistriesTab";
import { PoolsTab } from "../pools/PoolsTab";
import { ProjectsTab } from "../projects/ProjectsTab";
import { SignInTab } from "../session/SignInTab";
import { useSession } from "../session/useSession";
import { TemplatesTab } from "../templates/TemplatesTab";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { PoliciesTab } from "./PoliciesTab";
import { QuotasTab } from "./QuotasTab";
import { RetentionTab } from "./RetentionTab";
import { SettingsFileActions } from "./SettingsFile";
import { UsersTab } from "./UsersTab";

export default function SettingsPage() {
  const { t } = useTranslation();
  const { can } = useSession();
  const tabs = [
    { key: "users", label: t("settings.users"), right: "user.list", Body: UsersTab },
    { key: "projects", label: t("projects.title"), right: "project.manage", Body: ProjectsTab },
    { key: "quotas", label: t("settings.quotas"), right: "settings.view", Body: QuotasTab },
    { key: "policies", label: t("settings.policies"), right: "settings.view", Body: PoliciesTab },
    { key: "templates", label: t("templates.title"), right: "template.manage", Body: TemplatesTab },
    { key: "folders", label: t("folders.title"), right: "folder.manage", Body: FoldersTab },
    { key: "disk", label: t("homes.diskUse"), right: "everyone.manage", Body: HomesTab },
    { key: "registries", label: t("images.registries.title"), right: "registry.view", Body: RegistriesTab },
    { key: "pools", label: t("pools.title"), right: "pool.setup", Body: PoolsTab },
    { key: "alerts", label: t("alerts.title"), right: "alert.view", Body: AlertChannels },
    { key: "sign-in", label: t("session.settings.title"), right: "settings.view", Body: SignInTab },
    { key: "retention", label: t("settings.retention"), right: "settings.view", Body: RetentionTab },
    { key: "backups", label: t("backups.title"), right: "backup.view", Body: BackupsTab },
    { key: "hubs", label: t("hubs.title"), right: "hub.view", Body: HubsTab },
  ];
  return (
    <Page title={t("settings.title")} actions={can("settings.apply") && <SettingsFileActions />}>
      <PageTabs tabs={tabs} />
    </Page>
  );
}
