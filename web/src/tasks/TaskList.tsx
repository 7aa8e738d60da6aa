import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { Pull } from "../containers/marks";
import { LineWithReason } from "../queue/LineWithReason";
import { likelyStart } from "../queue/outlook";
import { SimulatedMark } from "../servers/marks";
import { useSession } from "../session/useSession";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { Loaded } from "../ui/Loaded";
import { byId, type Column, Table } from "../ui/Table";
import { useDebounced } from "../ui/useDebounced";
import { useUrlState } from "../ui/useUrlState";
import { TaskActions } from "./actions";
import { FirstServer, NameLink, parameterText, sizeText, TaskState, TimeTaken } from "./marks";
import { Pager } from "./Pager";
import { hasEnded, type Task, tasksQuery, type Wanted } from "./queries";

const STATES = {
  queued: ["queued"],
  running: ["starting", "running", "cancelling"],
  succeeded: ["succeeded"],
  failed: ["failed"],
  cancelled: ["cancelled"],
} satisfies Record<string, Task["state"][]>;
const CHOICES = Object.keys(STATES) as (keyof typeof STATES)[];
const MOST_PARAMETER_COLUMNS = 5;
const MAX_SEARCH_LENGTH = 100;

function useColumns(first: Task | undefined, ofSweep: boolean): Column<Task>[] {
  const { t } = useTranslation();
  const { can } = useSession();
  const names = Object.keys(first?.parameters ?? {});
  const parameters = names.slice(0, MOST_PARAMETER_COLUMNS).map(
    (name): Column<Task> => ({
      key: `parameter/${name}`,
      title: name,
      width: `${Math.min(12, 30 / Math.min(names.length, MOST_PARAMETER_COLUMNS + 1))}%`,
      cell: (task) => <Clip className="mono" text={task.parameters?.[name] ?? ""} />,
    }),
  );
  if (names.length > MOST_PARAMETER_COLUMNS)
    parameters.push({
      key: "parameters",
      title: t("tasks.sweep.moreParameters", { more: names.length - MOST_PARAMETER_COLUMNS }),
      width: "10%",
      cell: ({ parameters }) => (
        <Clip className="mono" text={parameterText(Object.entries(parameters ?? {}).slice(MOST_PARAMETER_COLUMNS))} />
      ),
    });
  const columns: (Column<Task> | false)[] = [
    {
      key: "name",
      title: t("containers.field.name"),
      width: ofSweep ? "16%" : "19%",
      card: "bare",
      cell: ({ id, name, simulated }) => (
        <div className="container-name">
          <NameLink to={`/tasks/${id}`} name={name} />
          <SimulatedMark simulated={simulated} />
        </div>
      ),
    },
    ...(ofSweep ? parameters : []),
    {
      key: "state",
      title: t("containers.field.state"),
      card: "bare",
      cell: (task) => (
        <div className="container-state task-state">
          <TaskState state={task.state} />
          {task.pull ? <Pull {...task.pull} /> : <span>{likelyStart(task)}</span>}
        </div>
      ),
    },
    !ofSweep && { key: "size", title: t("containers.size.part"), width: 112, cell: sizeText },
    {
      key: "server",
      title: t("containers.field.server"),
      width: "9%",
      cell: (task) => <FirstServer task={task} />,
    },
    !ofSweep &&
      can("everyone.manage") && {
        key: "owner",
        title: t("containers.field.owner"),
        width: "8%",
        cell: ({ owner }) => <Clip text={owner} />,
      },
    !ofSweep && {
      key: "created",
      title: t("tasks.field.submitted"),
      width: 128,
      cell: ({ created_at }) => <Age time={created_at} />,
    },
    {
      key: "duration",
      title: t("tasks.field.duration"),
      width: 104,
      cell: (task) => <TimeTaken task={task} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 104,
      end: true,
      card: "corner",
      cell: (task) => (
        <div className="actions">
          {/* "Run again" would make a task outside the sweep, whose outputs the sweep's download lacks. */}
          {ofSweep && hasEnded(task) ? (
            <Link className="row-action" to={`/tasks/${task.id}?tab=outputs`}>
              {t("tasks.outputs.title")}
            </Link>
          ) : (
            <TaskActions {...IN_ROW} task={task} />
          )}
        </div>
      ),
    },
  ];
  return columns.filter((column) => column !== false);
}

/** The hub filters and pages it. `empty` stands where there is no task at all. */
export function TaskList({ wanted, empty }: { wanted: Wanted; empty?: ReactNode }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const [cursor, setCursor] = useUrlState("cursor");
  const inUrl = useFilters("state");
  const fromTheTop = (set: (value: string) => void) => (value: string) => {
    set(value);
    setCursor("");
  };
  const filters = { ...inUrl, setSearch: fromTheTop(inUrl.setSearch), setChoice: fromTheTop(inUrl.setChoice) };
  const search = useDebounced(filters.search.trim().slice(0, MAX_SEARCH_LENGTH));
  const choice = CHOICES.find((each) => each === filters.choice);
  const query = useQuery(
    tasksQuery({
      ...wanted,
      search: search || undefined,
      state: choice && STATES[choice],
      cursor: cursor || undefined,
    }),
  );
  const ofSweep = !!wanted?.sweep_id;
  const columns = useColumns(query.data?.items[0], ofSweep);
  const narrowed = filters.search || search || choice || cursor || query.isPlaceholderData;
  if (query.data?.items.length === 0 && !narrowed) return empty;
  return (
    <>
      <div className="inline">
        <Filters
          filters={filters}
          searchLabel={can("everyone.manage") && !ofSweep ? t("tasks.search") : t("containers.field.name")}
          choiceLabel={t("containers.field.state")}
          choices={[
            { value: "", label: t("containers.anyState") },
            ...CHOICES.map((value) => ({ value, label: t(`tasks.state.${value}`) })),
          ]}
        />
      </div>
      <Loaded query={query}>
        {({ items, next }) => (
          <>
            {items.length === 0 ? (
              <NoMatch filters={filters} />
            ) : (
              <Table label={t("tasks.tab.tasks")} rows={items} rowKey={byId} columns={columns} line={LineWithReason} />
            )}
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </>
  );
}
