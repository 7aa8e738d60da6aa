import { ArrowUpOutlined, SearchOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { useLocation, useNavigate } from "react-router";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { byId, Table } from "../ui/Table";
import { useColumns } from "./columns";
import { Export } from "./Export";
import { LogFilters, useLogFilters } from "./LogFilters";
import { exportLog, logQuery } from "./queries";
import { useSteady } from "./useSteady";

const ENTRIES_PER_PAGE = 100;
const FORMATS = ["csv", "jsonl"] as const;

export function EntriesTab() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const filters = useLogFilters();
  const cursor = filters.get("cursor");
  const cameFromNewer = useLocation().state === "newer";
  const columns = useColumns();
  const asked = { ...filters.wanted, limit: ENTRIES_PER_PAGE, cursor: cursor || undefined };
  const query = useQuery(logQuery(asked));
  const { data, pointerProps, catchUp } = useSteady(JSON.stringify(asked), query.data);
  const next = data?.next;
  function showNew() {
    catchUp?.();
    scrollTo(0, 0);
  }
  function showOlder() {
    const params = new URLSearchParams(location.search);
    params.set("cursor", next ?? "");
    navigate(`?${params}`, { state: "newer" });
    scrollTo(0, 0);
  }
  // Cursors lead one way only, so the newer page is the one before in the browser's history.
  const showNewer = () => (cameFromNewer ? navigate(-1) : filters.set("cursor", ""));
  const pager = (
    <>
      <Action blockedBy={!cursor && t("log.atNewest")} onClick={showNewer}>
        {t("log.newer")}
      </Action>
      <Action blockedBy={!next && t("log.atOldest")} onClick={showOlder}>
        {t("log.older")}
      </Action>
    </>
  );
  const aboutName = data?.items.find(({ target_id }) => target_id === filters.wanted.about)?.target;
  return (
    <>
      <div className="inline">
        <LogFilters filters={filters} aboutName={aboutName} />
        <div className="inline push">
          <Export
            ways={FORMATS.map((format) => ({
              label: t(`log.format.${format}`),
              save: () => exportLog(filters.wanted, format),
            }))}
          />
          {(cursor || next) && pager}
        </div>
      </div>
      <Loaded query={{ ...query, data: query.error && !query.data ? undefined : data }}>
        {({ items }) =>
          items.length === 0 ? (
            <Notice icon={SearchOutlined} tone="quiet" title={t("ui.noMatch")} text={t("log.noMatchText")}>
              <Button onClick={filters.clear}>{t("ui.clearFilter")}</Button>
            </Notice>
          ) : (
            <>
              <div className="log-entries" {...pointerProps}>
                {catchUp && (
                  <div className="new-entries">
                    <Button
                      type="primary"
                      size="small"
                      shape="round"
                      icon={<ArrowUpOutlined aria-hidden />}
                      onClick={showNew}
                    >
                      {t("log.showNew")}
                    </Button>
                  </div>
                )}
                <Table label={t("log.title")} rows={items} rowKey={byId} columns={columns} />
              </div>
              {next && <div className="inline push">{pager}</div>}
            </>
          )
        }
      </Loaded>
    </>
  );
}
