import { useQuery } from "@tanstack/react-query";
import { Input, Segmented, Select } from "antd";
import { useTranslation } from "react-i18next";
import { Choice, ServerChoice, UserChoice } from "../log/choices";
import { Export } from "../log/Export";
import { projectsQuery } from "../projects/queries";
import { NoMatch } from "../ui/Filters";
import { Loaded } from "../ui/Loaded";
import { useUrlState } from "../ui/useUrlState";
import { exportReport, reportQuery, type Wanted } from "./queries";
import { UsageView } from "./UsageView";
import "./usage.css";

const GROUPS = ["user", "project", "class", "server"] as const;
const SPANS = ["week", "days30", "month", "lastMonth", "year", "between"] as const;
type Span = (typeof SPANS)[number];

/** The first and the last day, by the reader's calendar. */
function daysOf(span: Span) {
  const now = new Date();
  const [year, month, date] = [now.getFullYear(), now.getMonth(), now.getDate()];
  const day = (month: number, date: number) => new Date(Date.UTC(year, month, date)).toISOString().slice(0, 10);
  if (span === "lastMonth") return [day(month - 1, 1), day(month, 0)];
  const since = { week: day(month, date - 6), month: day(month, 1), year: day(0, 1) }[span as string];
  return [since ?? day(month, date - 29), day(month, date)];
}

export function UsageTab() {
  const { t } = useTranslation();
  const [askedBy, setBy] = useUrlState("by", "user");
  const [askedSpan, setSpan] = useUrlState("time", "days30");
  const by = GROUPS.find((group) => group === askedBy) ?? "user";
  const span = SPANS.find((each) => each === askedSpan) ?? "days30";
  const [first, last] = daysOf(span);
  const ends = { from: useUrlState("from", first), to: useUrlState("to", last) };
  const [user, setUser] = useUrlState("user");
  const [project, setProject] = useUrlState("project");
  const [server, setServer] = useUrlState("server");
  const projects = useQuery(projectsQuery).data ?? [];
  const wanted: Wanted = {
    by,
    since: (span === "between" && ends.from[0]) || first,
    until: (span === "between" && ends.to[0]) || last,
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    user: user || undefined,
    project_id: project || undefined,
    server_id: server || undefined,
  };
  const query = useQuery(reportQuery(wanted));
  function clear() {
    for (const set of [setUser, setProject, setServer]) set("");
  }
  return (
    <>
      <div className="inline">
        <Segmented
          aria-label={t("usage.groupBy")}
          value={by}
          onChange={setBy}
          options={GROUPS.map((value) => ({ value, label: t(`usage.by.${value}`) }))}
        />
        <Select
          className="log-choice"
          aria-label={t("log.time")}
          value={span}
          onChange={setSpan}
          options={SPANS.map((value) => ({ value, label: t(`usage.span.${value}`) }))}
        />
        {span === "between" &&
          (["from", "to"] as const).map((end) => (
            <Input
              key={end}
              className="log-choice"
              type="date"
              aria-label={t(`usage.end.${end}`)}
              defaultValue={ends[end][0]}
              onChange={(event) => ends[end][1](event.target.value)}
            />
          ))}
        <UserChoice value={user} onChange={setUser} />
        {projects.length > 0 && (
          <Choice
            value={project}
            onChange={setProject}
            label={t("usage.by.project")}
            anyLabel={t("usage.anyProject")}
            options={projects.map(({ id, name }) => ({ value: id, label: name }))}
          />
        )}
        <ServerChoice value={server} onChange={setServer} />
        <div className="push">
          <Export
            ways={[
              { label: t("usage.exportWhole"), save: () => exportReport(wanted, false) },
              { label: t("usage.exportDaily"), save: () => exportReport(wanted, true) },
            ]}
          />
        </div>
      </div>
      <Loaded query={query}>
        {(report) =>
          report.rows.length === 0 && (user || project || server) ? (
            <NoMatch onClear={clear} />
          ) : (
            <UsageView report={report} />
          )
        }
      </Loaded>
    </>
  );
}
