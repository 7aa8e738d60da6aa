import { ArrowDownOutlined, DownloadOutlined, SearchOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import stripAnsi from "strip-ansi";
import { asDrawn } from "../containers/ContainerLog";
import { formatFileBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { Loaded } from "../ui/Loaded";
import { useDebounced } from "../ui/useDebounced";
import { AtOnce } from "./actions";
import { useChoices } from "./choices";
import { hasEnded, type Task } from "./queries";
import { downloadLog, type Log, logQuery, searchQuery, type Which } from "./results";
import "../queue/queue.css";

function Tail({ log }: { log: Log }) {
  const { t } = useTranslation();
  const box = useRef<HTMLPreElement>(null);
  // While it is scrolled up the text stands still, since new lines push the oldest out from above the reader.
  const [held, setHeld] = useState<string>();
  const shown = held ?? log.text;
  const drawn = useMemo(() => asDrawn(shown), [shown]);
  useLayoutEffect(() => {
    if (held === undefined) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [held, drawn]);
  const nothing = log.expired ? t("tasks.log.expired") : log.complete ? t("tasks.log.none") : t("containers.log.empty");
  return (
    <div className="task-log">
      <p className="quiet">
        {log.problem && <span data-tone="warning">{translated(log.problem)} </span>}
        {log.leftOutBytes > 0 && (
          <span data-tone="warning">{t("tasks.log.capped", { size: formatFileBytes(log.leftOutBytes) })} </span>
        )}
        {log.onlyEnd && t("tasks.log.onlyEnd")}
      </p>
      <pre
        ref={box}
        className="panel container-log"
        role="log"
        aria-label={t("containers.log.title")}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          setHeld(scrollHeight - scrollTop - clientHeight < 8 ? undefined : shown)
        }
      >
        {drawn || <span className="quiet">{nothing}</span>}
      </pre>
      {held !== undefined && (
        <Button
          type="primary"
          shape="round"
          icon={<ArrowDownOutlined aria-hidden />}
          onClick={() => setHeld(undefined)}
        >
          {log.complete ? t("tasks.log.toEnd") : t("tasks.log.follow")}
        </Button>
      )}
    </div>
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
        <div className="task-log">
          <p className="quiet" role="status">
            {t(more ? "tasks.log.firstMatches" : "tasks.log.matches", { count: matches.length })}
          </p>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <ol className="panel container-log mono log-matches" aria-label={t("tasks.log.search")} tabIndex={0}>
            {matches.map((match) => (
              <li key={match.line}>
                <span className="quiet end">{match.line}</span>
                <Marked line={stripAnsi(match.text)} text={text} />
              </li>
            ))}
          </ol>
        </div>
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
  if (attempt === undefined)
    return (
      <p className="panel queue-empty quiet">{hasEnded(task) ? t("tasks.log.neverRan") : t("tasks.log.notYet")}</p>
    );
  const which = { attempt, rank };
  return (
    <>
      <div className="inline">
        <h2>{t("containers.log.title")}</h2>
        <div className="inline push">
          {attemptSelect}
          {memberSelect}
          <Input
            className="search"
            type="search"
            maxLength={200}
            prefix={<SearchOutlined aria-hidden className="quiet" />}
            placeholder={t("tasks.log.search")}
            aria-label={t("tasks.log.search")}
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
          />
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
