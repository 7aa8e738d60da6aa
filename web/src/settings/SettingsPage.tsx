import { useTranslation } from "react-i18next";
import { AlertChannels } from "../alerts/AlertChannels";
import { FoldersTab } from "../folders/FoldersTab";
import { HomesTab } from "../homes/HomesTab";
import { RegistriesTab } from "../images/RegistriesTab";
import { ProjectsTab } from "../projects/ProjectsTab";
import { TemplatesTab } from "../templates/TemplatesTab";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { PoliciesTab } from "./PoliciesTab";
import { UsersTab } from "./UsersTab";

export default function SettingsPage() {
  const { t } = useTranslation();
  const tabs = [
    { key: "users", label: t("settings.users"), right: "user.list", Body: UsersTab },
    { key: "projects", label: t("projects.title"), right: "project.manage", Body: ProjectsTab },
    { key: "templates", label: t("templates.title"), right: "template.manage", Body: TemplatesTab },
    { key: "folders", label: t("folders.title"), right: "folder.manage", Body: FoldersTab },
    { key: "disk", label: t("homes.diskUse"), right: "everyone.manage", Body: HomesTab },
    { key: "registries", label: t("images.registries.title"), right: "registry.view", Body: RegistriesTab },
    { key: "policies", label: t("settings.policies"), right: "settings.view", Body: PoliciesTab },
    { key: "alerts", label: t("alerts.title"), right: "alert.view", Body: AlertChannels },
    { key: "sign-in", label: t("session.settings.title"), right: "settings.view", Body: SignInTab },
  ];
  return (
    <Page title={t("settings.title")}>
      <PageTabs tabs={tabs} />
    </Page>
  );
}
