import { ScheduleOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useSearchParams } from "react-router";
import { BookButton, CalendarTab } from "../bookings/CalendarTab";
import { QueueTab } from "../queue/QueueTab";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { NoneYet, SubmitButton } from "./NoneYet";
import { sweepsQuery } from "./queries";
import { SchedulesTab } from "./SchedulesTab";
import { SweepsTab, SweepTable } from "./SweepsTab";
import { TaskList } from "./TaskList";

const MOST_SWEEPS = 3;

/** The newest sweeps that are under way stand above the single tasks. */
function TasksTab() {
  const sweeps = useQuery(sweepsQuery()).data?.items.filter(({ ended_at }) => !ended_at) ?? [];
  return (
    <>
      {sweeps.length > 0 && <SweepTable sweeps={sweeps.slice(0, MOST_SWEEPS)} />}
      <TaskList wanted={{ in_sweep: false }} empty={<NoneYet sort="tasks" icon={ScheduleOutlined} />} />
    </>
  );
}

export default function TasksPage() {
  const { t } = useTranslation();
  const [params] = useSearchParams();
  const tabs = [
    { key: "tasks", label: t("tasks.tab.tasks"), Body: TasksTab },
    { key: "sweeps", label: t("tasks.tab.sweeps"), Body: SweepsTab },
    { key: "schedules", label: t("tasks.tab.schedules"), Body: SchedulesTab },
    { key: "queue", label: t("queue.title"), Body: QueueTab },
    { key: "calendar", label: t("bookings.title"), Body: CalendarTab },
  ] as const;
  const active = tabs.find(({ key }) => key === params.get("tab"))?.key ?? "tasks";
  return (
    <Page
      title={t("tasks.title")}
      actions={active === "calendar" ? <BookButton /> : <SubmitButton sort={active === "queue" ? "tasks" : active} />}
    >
      <PageTabs tabs={tabs} />
    </Page>
  );
}
