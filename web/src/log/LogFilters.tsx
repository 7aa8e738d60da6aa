import { CloseOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { useMemo, useState } from "react";
import { useTranslation } from "react-i18next";
import { useSearchParams } from "react-router";
import { SearchInput } from "../ui/SearchInput";
import { useDebounced } from "../ui/useDebounced";
import { Choice, ServerChoice, UserChoice } from "./choices";
import { OUTCOMES } from "./columns";
import { actionsQuery, type Entry, type Wanted } from "./queries";

const SPANS_S = { hour: 3600, day: 86_400, week: 7 * 86_400, month: 30 * 86_400 };
const SOURCES = ["user", "system"] as const;
const isSource = (kind: string): kind is (typeof SOURCES)[number] => SOURCES.some((source) => source === kind);
const instant = (local: string) => (Number.isNaN(Date.parse(local)) ? undefined : new Date(local).toISOString());

/** They live in the URL. A change of any of them leads back to the newest page. */
export function useLogFilters() {
  const [params, setParams] = useSearchParams();
  const get = (name: string) => params.get(name) ?? "";
  function set(name: string, value: string) {
    const next = new URLSearchParams(location.search);
    for (const stale of [name, "cursor", ...(name === "time" ? ["from", "to"] : [])]) next.delete(stale);
    if (value) next.set(name, value);
    setParams(next, { replace: true });
  }
  const [time, kind] = [get("time"), get("kind")];
  const spanStart = useMemo(() => {
    const spanS = SPANS_S[time as keyof typeof SPANS_S];
    return spanS ? new Date(Date.now() - spanS * 1000).toISOString() : undefined;
  }, [time]);
  const all: Wanted = {
    search: useDebounced(get("q")).trim(),
    since: spanStart ?? instant(get("from")),
    until: instant(get("to")),
    user: get("user"),
    server_id: get("server"),
    ...(isSource(kind) ? { source: kind } : { action: kind }),
    outcome: get("outcome") as Entry["outcome"],
    about: get("about"),
  };
  const wanted: Wanted = Object.fromEntries(Object.entries(all).filter(([, value]) => value));
  const bound = (name: string) => ({ value: get(name), onChange: (value: string) => set(name, value) });
  return { wanted, get, set, bound, clear: () => setParams({}, { replace: true }) };
}

type Filters = ReturnType<typeof useLogFilters>;

function KindChoice({ bound }: Filters) {
  const { t } = useTranslation();
  const [wanted, setWanted] = useState(false);
  const { data = [], isLoading } = useQuery({ ...actionsQuery, enabled: wanted });
  const kinds = new Set(data.flatMap((action) => [action.split(".")[0] as string, action]));
  return (
    <Choice
      {...bound("kind")}
      label={t("log.kind")}
      anyLabel={t("log.anyKind")}
      options={[
        ...SOURCES.map((value) => ({ value, label: t(`log.source.${value}`) })),
        ...[...kinds].map((value) => ({ value, label: value.includes(".") ? value : `${value}.*` })),
      ]}
      loading={isLoading}
      onFocus={() => setWanted(true)}
    />
  );
}

export function LogFilters({ filters, aboutName }: { filters: Filters; aboutName?: string | null }) {
  const { t } = useTranslation();
  const { get, set, bound } = filters;
  const times = [...Object.keys(SPANS_S), "between"] as (keyof typeof SPANS_S | "between")[];
  const outcomes = Object.keys(OUTCOMES) as Entry["outcome"][];
  return (
    <>
      <SearchInput label={t("log.search")} maxLength={320} value={get("q")} onChange={(text) => set("q", text)} />
      <Choice
        {...bound("time")}
        label={t("log.time")}
        anyLabel={t("log.anyTime")}
        options={times.map((value) => ({ value, label: t(`log.span.${value}`) }))}
      />
      {get("time") === "between" &&
        (["from", "to"] as const).map((end) => (
          <Input
            key={end}
            className="log-time"
            type="datetime-local"
            aria-label={t(`log.end.${end}`)}
            defaultValue={get(end)}
            onChange={(event) => set(end, event.target.value)}
          />
        ))}
      <UserChoice {...bound("user")} />
      <ServerChoice {...bound("server")} />
      <KindChoice {...filters} />
      <Choice
        {...bound("outcome")}
        label={t("log.result")}
        anyLabel={t("log.anyOutcome")}
        options={outcomes.map((value) => ({ value, label: t(`log.outcome.${value}`) }))}
      />
      {get("about") && (
        <Button
          className="log-about"
          icon={<CloseOutlined aria-hidden />}
          iconPlacement="end"
          title={t("ui.clearFilter")}
          onClick={() => set("about", "")}
        >
          <span className="clip">{t("log.historyOf", { title: aboutName ?? get("about") })}</span>
        </Button>
      )}
    </>
  );
}
