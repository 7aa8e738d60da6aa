import { DownloadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import stripAnsi from "strip-ansi";
import { formatFileBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { AtOnce } from "../ui/AtOnce";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { LogView } from "../ui/LogView";
import { SearchInput } from "../ui/SearchInput";
import { useDebounced } from "../ui/useDebounced";
import { useChoices } from "./choices";
import { hasEnded, type Task } from "./queries";
import { downloadLog, type Log, logQuery, searchQuery, type Which } from "./results";
import "../queue/queue.css";

function Tail({ log }: { log: Log }) {
  const { t } = useTranslation();
  const nothing = log.expired ? t("tasks.log.expired") : log.complete ? t("tasks.log.none") : undefined;
  const isLost = log.problem && log.complete && !log.text;
  return (
    <>
      {log.problem && <p data-tone="warning">{translated(log.problem)}</p>}
      {log.leftOutBytes > 0 && (
        <p data-tone="warning">{t("tasks.log.capped", { size: formatFileBytes(log.leftOutBytes) })}</p>
      )}
      {log.onlyEnd && <p className="quiet">{t("tasks.log.onlyEnd")}</p>}
      {!isLost && <LogView text={log.text} emptyText={nothing} />}
    </>
  );
}

function Marked({ line, text }: { line: string; text: string }) {
  const from = line.toLowerCase().indexOf(text.toLowerCase());
  if (from < 0) return <span>{line}</span>;
  return (
    <span>
      {line.slice(0, from)}
      <mark>{line.slice(from, from + text.length)}</mark>
      {line.slice(from + text.length)}
    </span>
  );
}

type Props = { id: string; which: Which };

function Matches({ id, which, text }: Props & { text: string }) {
  const { t } = useTranslation();
  return (
    <Loaded query={useQuery(searchQuery(id, which, text))}>
      {({ matches, more }) => (
        <>
          <p className="quiet" role="status">
            {t(more ? "tasks.log.firstMatches" : "tasks.log.matches", { count: matches.length })}
          </p>

          <ol className="panel log-text mono log-matches" aria-label={t("tasks.log.search")} {...SCROLLS}>
            {matches.map((match) => (
              <li key={match.line}>
                <span className="quiet end">{match.line}</span>
                <Marked line={stripAnsi(match.text)} text={text} />
              </li>
            ))}
          </ol>
        </>
      )}
    </Loaded>
  );
}

function Followed({ id, which }: Props) {
  return <Loaded query={useQuery(logQuery(id, which))}>{(log) => <Tail log={log} />}</Loaded>;
}

export function TaskLog({ task }: { task: Task }) {
  const { t } = useTranslation();
  const { attempt, rank, attemptSelect, memberSelect } = useChoices(task);
  const [typed, setTyped] = useState("");
  const text = useDebounced(typed);
  // It may well have run, and the page's banner says so.
  if (attempt === undefined && task.reason_code === "ended-before-restore") return null;
  if (attempt === undefined)
    return (
      <p className="panel queue-empty quiet">{hasEnded(task) ? t("tasks.log.neverRan") : t("tasks.log.notYet")}</p>
    );
  const which = { attempt, rank };
  return (
    <>
      <div className="inline">
        <h2>{t("ui.log.title")}</h2>
        <div className="inline push">
          {attemptSelect}
          {memberSelect}
          <SearchInput label={t("tasks.log.search")} maxLength={200} value={typed} onChange={setTyped} />
          <AtOnce icon={<DownloadOutlined aria-hidden />} action={() => downloadLog(task, which)}>
            {t("tasks.download")}
          </AtOnce>
        </div>
      </div>
      {text ? (
        <Matches id={task.id} which={which} text={text} />
      ) : (
        <Followed key={`${attempt}/${rank}`} id={task.id} which={which} />
      )}
    </>
  );
}
