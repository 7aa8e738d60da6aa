import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { translated } from "../i18n/sentences";
import { Card, CardList } from "../overview/Card";
import { likelyStart } from "../queue/outlook";
import { Clip } from "../ui/Clip";
import { FirstServer, NameLink, SweepProgress, sizeText, TaskState } from "./marks";
import { sweepsQuery, tasksQuery } from "./queries";

/** For the Overview: the sweeps that are under way, and the newest tasks. */
export function OwnTasks() {
  const { t } = useTranslation();
  const tasks = useQuery(tasksQuery({ in_sweep: false, limit: 5 })).data?.items ?? [];
  const sweeps = useQuery(sweepsQuery()).data?.items.filter(({ ended_at }) => !ended_at) ?? [];
  if (tasks.length + sweeps.length === 0) return null;
  return (
    <Card className="own-work" title={t("tasks.own")} beside={<Link to="/tasks">{t("tasks.all")}</Link>}>
      <CardList>
        {[
          ...sweeps.map((sweep) => (
            <li key={sweep.id}>
              <NameLink to={`/sweeps/${sweep.id}`} name={sweep.name} />
              <SweepProgress sweep={sweep} />
            </li>
          )),
          ...tasks.map((task) => (
            <li key={task.id}>
              <NameLink to={`/tasks/${task.id}`} name={task.name} />
              <TaskState state={task.state} />
              <span>{sizeText(task)}</span>
              <FirstServer task={task} />
              <Clip className="quiet" text={likelyStart(task) ?? translated(task.reason) ?? task.image} />
            </li>
          )),
        ]}
      </CardList>
    </Card>
  );
}
