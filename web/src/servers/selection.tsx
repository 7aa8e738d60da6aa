import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Button, Checkbox } from "antd";
import { t } from "i18next";
import { createContext, memo, type ReactNode, use, useState } from "react";
import { liveServers } from "../live/stream";
import { PowerMenu } from "../power/PowerMenu";
import { useSession } from "../session/useSession";
import { createStore } from "../ui/store";
import { type Brief, MOST_BY_ID, serversQuery, someServersQuery } from "./queries";

const createSelection = () => createStore<ReadonlySet<string>>(new Set());
type Selected = ReturnType<typeof createSelection>;

// A store and not state, so that a tick redraws one checkbox and not every row.
const SelectedIds = createContext<Selected>(createSelection());

const useMaySelect = () => useSession().can("server.power");

export function Selection({ children }: { children: ReactNode }) {
  const [selected] = useState(createSelection);
  return <SelectedIds value={selected}>{children}</SelectedIds>;
}

export const SelectServer = memo(function SelectServer({
  id,
  name,
  hidden,
}: {
  id: string;
  name: string;
  hidden: boolean;
}) {
  const selected = use(SelectedIds);
  const checked = selected.use((ids) => ids.has(id));
  function toggle() {
    const ids = new Set(selected.get());
    if (!ids.delete(id)) ids.add(id);
    selected.set(ids);
  }
  return (
    useMaySelect() && (
      <input
        type="checkbox"
        className="row-check"
        aria-label={t("servers.select.one", { name })}
        disabled={hidden}
        checked={checked}
        onChange={toggle}
      />
    )
  );
});

/** A server that a filter hides counts as not selected, so that nothing unseen is acted on. */
function useChosen(shown: Brief[]) {
  const selected = use(SelectedIds);
  const ids = selected.use();
  const choose = (servers: Brief[]) => selected.set(new Set(servers.map(({ id }) => id)));
  return [shown.filter(({ id }) => ids.has(id)), choose] as const;
}

export function SelectAll({ servers }: { servers: Brief[] }) {
  const [chosen, choose] = useChosen(servers);
  const all = chosen.length > 0 && chosen.length === servers.length;
  return (
    useMaySelect() &&
    servers.length > 0 && (
      <Checkbox checked={all} indeterminate={chosen.length > 0 && !all} onChange={() => choose(all ? [] : servers)}>
        {t("servers.select.all")}
      </Checkbox>
    )
  );
}

/** It waits for the whole row of each, so that an action never leaves one out. */
function PowerOfChosen({ chosen }: { chosen: Brief[] }) {
  const ids = chosen.map(({ id }) => id);
  const query = ids.length > MOST_BY_ID ? serversQuery : someServersQuery(ids);
  const { data = [] } = useQuery({ ...(query as typeof serversQuery), placeholderData: keepPreviousData });
  const [fetched, live] = [new Map(data.map((server) => [server.id, server])), liveServers.use()];
  const servers = ids.flatMap((id) => live.get(id) ?? fetched.get(id) ?? []);
  return <PowerMenu type="primary" servers={servers} disabled={servers.length < ids.length} />;
}

export function SelectionBar({ servers }: { servers: Brief[] }) {
  const [chosen, choose] = useChosen(servers);
  if (chosen.length === 0) return null;
  return (
    <section className="panel inline selection-bar" aria-label={t("servers.select.label")}>
      <b>{t("servers.select.count", { count: chosen.length })}</b>
      <PowerOfChosen chosen={chosen} />
      <Button type="text" onClick={() => choose([])}>
        {t("servers.select.clear")}
      </Button>
    </section>
  );
}
