import {
  AppstoreOutlined,
  BlockOutlined,
  CloudServerOutlined,
  CodeSandboxOutlined,
  CompassOutlined,
  FileTextOutlined,
  ScheduleOutlined,
  SettingOutlined,
} from "@ant-design/icons";
import { lazy } from "react";
import { useTranslation } from "react-i18next";
import { Link, Route, Routes } from "react-router";
import { FirstPage } from "../classes/FirstPage";
import { useSession } from "../session/useSession";
import { Notice } from "../ui/Notice";
import type { Icon } from "../ui/Status";
import { earlyPage } from "./early";

const OverviewPage = earlyPage("/", () => import("../overview/OverviewPage"));
const ServersPage = earlyPage("/servers", () => import("../servers/ServersPage"));
const ServerPage = lazy(() => import("../servers/ServerPage"));
const ContainersPage = earlyPage("/containers", () => import("../containers/ContainersPage"));
const ContainerPage = lazy(() => import("../containers/ContainerPage"));
const ClassesPage = lazy(() => import("../classes/ClassesPage"));
const NewClassPage = lazy(() => import("../classes/NewClassPage"));
const ClassPage = lazy(() => import("../classes/ClassPage"));
const OpenPage = lazy(() => import("../ports/OpenPage"));
const ImagesPage = earlyPage("/images", () => import("../images/ImagesPage"));
const TasksPage = earlyPage("/tasks", () => import("../tasks/TasksPage"));
const TaskPage = lazy(() => import("../tasks/TaskPage"));
const SweepPage = lazy(() => import("../tasks/SweepPage"));
const FilesPage = lazy(() => import("../files/FilesPage"));
const LogPage = earlyPage("/log", () => import("../log/LogPage"));
const SettingsPage = lazy(() => import("../settings/SettingsPage"));

/** `also` begins the addresses of pages that belong to it, and do not lie under its `path`. */
type Section = { path: string; title: string; icon: Icon; right?: string; also?: string[] };

/** The navigation's entries that this user may open. */
export function useSections() {
  const { t } = useTranslation();
  const { can } = useSession();
  const sections: Section[] = [
    { path: "/", title: t("overview.title"), icon: AppstoreOutlined },
    { path: "/servers", title: t("servers.title"), icon: CloudServerOutlined },
    { path: "/containers", title: t("containers.title"), icon: CodeSandboxOutlined, also: ["/files", "/open"] },
    { path: "/images", title: t("images.title"), icon: BlockOutlined },
    { path: "/tasks", title: t("tasks.title"), icon: ScheduleOutlined, also: ["/sweeps"] },
    { path: "/log", title: t("log.title"), icon: FileTextOutlined },
    { path: "/settings", title: t("settings.title"), icon: SettingOutlined, right: "user.list" },
  ];
  return sections.filter(({ right }) => !right || can(right));
}

function NoSuchPage() {
  const { t } = useTranslation();
  return (
    <Notice alone icon={CompassOutlined} tone="quiet" title={t("app.noSuchPage")} text={t("app.noSuchPageText")}>
      <Link to="/">{t("app.firstPage")}</Link>
    </Notice>
  );
}

export function Pages() {
  const { can } = useSession();
  return (
    <Routes>
      <Route
        index
        element={
          <FirstPage>
            <OverviewPage />
          </FirstPage>
        }
      />
      <Route path="servers" element={<ServersPage />} />
      <Route path="servers/:id" element={<ServerPage />} />
      <Route path="containers" element={<ContainersPage />} />
      <Route path="containers/classes" element={can("class.manage") ? <ClassesPage /> : <NoSuchPage />} />
      <Route path="containers/classes/new" element={can("class.manage") ? <NewClassPage /> : <NoSuchPage />} />
      <Route path="containers/classes/:id" element={<ClassPage />} />
      <Route path="containers/:id" element={<ContainerPage />} />
      <Route path="open/:id/:port/*" element={<OpenPage />} />
      <Route path="images" element={<ImagesPage />} />
      <Route path="tasks" element={<TasksPage />} />
      <Route path="tasks/:id" element={<TaskPage />} />
      <Route path="sweeps/:id" element={<SweepPage />} />
      <Route path="files" element={can("home.open") ? <FilesPage /> : <NoSuchPage />} />
      <Route path="log" element={<LogPage />} />
      <Route path="settings" element={can("user.list") ? <SettingsPage /> : <NoSuchPage />} />
      <Route path="*" element={<NoSuchPage />} />
    </Routes>
  );
}
