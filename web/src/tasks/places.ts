import { ScheduleOutlined, TableOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useDebounced } from "../ui/useDebounced";
import { sweepsQuery, tasksQuery } from "./queries";

/** For the jump: the Task page's tabs, the newest sweeps, and the tasks that the hub finds by what is typed. */
export function useTaskPlaces(typed: string) {
  const { t } = useTranslation();
  const search = useDebounced(typed.trim().slice(0, 100));
  const tasks = useQuery({ ...tasksQuery({ search, limit: 10 }), enabled: !!search }).data?.items ?? [];
  const sweeps = useQuery({ ...sweepsQuery(), enabled: !!search }).data?.items ?? [];
  if (!typed.trim()) return [];
  const tabs = { queue: t("queue.title"), sweeps: t("tasks.tab.sweeps"), schedules: t("tasks.tab.schedules") };
  const icon = ScheduleOutlined;
  return [
    ...Object.entries(tabs).map(([tab, title]) => ({
      path: `/tasks?tab=${tab}`,
      title,
      icon,
      note: t("app.jump.page"),
    })),
    ...sweeps.map(({ id, name, owner }) => ({ path: `/sweeps/${id}`, title: name, icon: TableOutlined, note: owner })),
    ...tasks.map(({ id, name, owner }) => ({ path: `/tasks/${id}`, title: name, icon, note: owner })),
  ];
}
