import { ScheduleOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useSearchParams } from "react-router";
import { BookButton, CalendarTab } from "../bookings/CalendarTab";
import { QueueTab } from "../queue/QueueTab";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { NoneYet, SubmitButton } from "./NoneYet";
import { sweepsQuery, tasksQuery } from "./queries";
import { SchedulesTab } from "./SchedulesTab";
import { SweepsTab, SweepTable } from "./SweepsTab";
import { TaskList } from "./TaskList";

const MOST_SWEEPS = 3;

/** The newest sweeps that are under way stand above the single tasks. Someone with only sweeps sees them all. */
function TasksTab() {
  const sweeps = useQuery(sweepsQuery()).data?.items ?? [];
  const single = useQuery(tasksQuery({ in_sweep: false, limit: 1 })).data?.items;
  if (single?.length === 0 && sweeps.length > 0) return <SweepsTab />;
  const underWay = sweeps.filter(({ ended_at }) => !ended_at).slice(0, MOST_SWEEPS);
  return (
    <>
      {underWay.length > 0 && <SweepTable sweeps={underWay} />}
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
