import { useQuery } from "@tanstack/react-query";
import { Checkbox, Segmented } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { formatDuration } from "../i18n/times";
import { useSession } from "../session/useSession";
import { NoMatch } from "../ui/Filters";
import { Loaded } from "../ui/Loaded";
import { SearchInput } from "../ui/SearchInput";
import { useDebounced } from "../ui/useDebounced";
import { useUrlState } from "../ui/useUrlState";
import { Accounts } from "./Accounts";
import { Pages, usePage } from "./Pages";
import { queueQuery } from "./queries";
import { type Hours, Legend, STEP_MINUTES, Timeline } from "./Timeline";
import { WaitingTable } from "./WaitingTable";
import "./queue.css";

const RANGES = Object.keys(STEP_MINUTES).map(Number) as Hours[];

export function QueueTab() {
  const { t } = useTranslation();
  const { user } = useSession();
  const [owner, setOwner] = useUrlState("owner");
  const [search, setSearch] = useUrlState("server");
  const [range, setRange] = useUrlState("hours", "6");
  const hours = RANGES.find((each) => String(each) === range) ?? 6;
  const [turns, servers] = [usePage("turns", 10), usePage("servers", 20)];
  const query = useQuery(
    queueQuery({
      owner: owner || undefined,
      offset: turns.offset,
      limit: turns.size,
      server: useDebounced(search.trim()),
      server_offset: servers.offset,
      server_limit: servers.size,
    }),
  );
  return (
    <Loaded query={query}>
      {(queue) => (
        <>
          <div className="inline queue-heading">
            <h2>{t("queue.waiting")}</h2>
            {queue.waiting_count > 0 && <strong data-tone="accent">{formatCount(queue.waiting_count)}</strong>}
            <Checkbox
              checked={!!owner}
              onChange={({ target }) => {
                setOwner(target.checked ? user.username : "");
                turns.go(1);
              }}
            >
              {t("queue.onlyMine")}
            </Checkbox>
            <Pages page={turns} total={queue.waiting_count} />
          </div>
          {queue.waiting.length > 0 ? (
            <WaitingTable waiting={queue.waiting} />
          ) : (
            <p className="panel queue-empty quiet">
              {queue.waiting_count ? t("queue.pastEnd") : t("queue.nothingWaits")}
            </p>
          )}
          <div className="queue-accounts">
            <Accounts
              title={t("queue.accounts.users")}
              accounts={queue.users}
              own={user.username}
              beside={t("queue.accounts.turns")}
            />
            {queue.projects.length > 0 && <Accounts title={t("queue.accounts.projects")} accounts={queue.projects} />}
          </div>
          <div className="inline queue-heading">
            <h2>{t("queue.timeline.title")}</h2>
            {queue.timeline.length > 0 && <Legend />}
            <div className="inline push">
              <SearchInput
                label={t("queue.timeline.search")}
                maxLength={200}
                value={search}
                onChange={(text) => {
                  setSearch(text);
                  servers.go(1);
                }}
              />
              <Segmented
                aria-label={t("queue.timeline.ahead")}
                options={RANGES.map((value) => ({ value, label: formatDuration(value * 3600) }))}
                value={hours}
                onChange={(value) => setRange(String(value))}
              />
            </div>
          </div>
          {queue.timeline.length > 0 ? (
            <Timeline queue={queue} hours={hours} />
          ) : queue.server_count ? (
            <p className="panel queue-empty quiet">{t("queue.pastEnd")}</p>
          ) : search ? (
            <NoMatch onClear={() => setSearch("")} />
          ) : (
            <p className="panel queue-empty quiet">
              {t("queue.timeline.noServers")}
              <br />
              <Link to="/servers">{t("servers.seeThem")}</Link>
            </p>
          )}
          <Pages page={servers} total={queue.server_count} />
        </>
      )}
    </Loaded>
  );
}
