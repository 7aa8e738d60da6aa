import { Select } from "antd";
import { useTranslation } from "react-i18next";
import { useUrlState } from "../ui/useUrlState";
import type { Task } from "./queries";

/** Among the attempts that reached a server. Until one is chosen, it follows the latest. */
export function useChoices(task: Task) {
  const { t } = useTranslation();
  const placed = task.runs.filter(({ server_id }) => server_id);
  const attempts = [...new Set(placed.map(({ attempt }) => attempt))].sort((a, b) => b - a);
  const [askedAttempt, setAttempt] = useUrlState("attempt");
  const [askedRank, setRank] = useUrlState("rank", "0");
  const attempt = attempts.find((each) => String(each) === askedAttempt) ?? attempts[0];
  const members = placed.filter((run) => run.attempt === attempt);
  const rank = members.find((run) => String(run.rank) === askedRank)?.rank ?? 0;
  return {
    attempt,
    rank,
    attemptSelect: attempts.length > 1 && (
      <Select
        className="filter"
        aria-label={t("tasks.field.attempt")}
        options={attempts.map((value) => ({ value, label: t("tasks.attemptNumber", { attempt: value }) }))}
        value={attempt}
        onChange={(value) => setAttempt(value === attempts[0] ? "" : String(value))}
      />
    ),
    memberSelect: members.length > 1 && (
      <Select
        aria-label={t("tasks.field.rank")}
        popupMatchSelectWidth={false}
        options={members.map(({ rank, server_name }) => ({
          value: rank,
          label: t("tasks.rankOn", { rank, server: server_name }),
        }))}
        value={rank}
        onChange={(value) => setRank(String(value))}
      />
    ),
  };
}
