import { ArrowUpOutlined, CheckOutlined, StopOutlined, WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { Link, useLocation, useNavigate } from "react-router";
import { api, body, type Schemas } from "../api/client";
import { formatTime } from "../i18n/format";
import { Action } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { type Look, Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { useUrlState } from "../ui/useUrlState";
import { useSteady } from "./useSteady";
import "./log.css";

type Entry = Schemas["LogEntry"];

const ENTRIES_PER_PAGE = 100;

const OUTCOMES: Record<Entry["outcome"], Look> = {
  ok: { tone: "good", icon: CheckOutlined },
  refused: { tone: "warning", icon: StopOutlined },
  failed: { tone: "bad", icon: WarningFilled },
};

const clipped = (text: string | null) => (text ? <Clip text={text} /> : <None />);

function linked({ target, target_kind, target_id }: Entry) {
  const hasPage = target_id && (target_kind === "task" || target_kind === "sweep");
  return hasPage ? <Link to={`/${target_kind}s/${target_id}`}>{clipped(target)}</Link> : clipped(target);
}

function useColumns(): Column<Entry>[] {
  const { t } = useTranslation();
  return [
    {
      key: "at",
      title: t("log.time"),
      width: 212,
      card: "bare",
      cell: ({ at }) => <time dateTime={at}>{formatTime(at)}</time>,
    },
    { key: "actor", title: t("log.actor"), width: "9%", cell: ({ actor }) => clipped(actor) },
    { key: "action", title: t("log.action"), width: 164, cell: ({ action }) => <code>{action}</code> },
    { key: "target", title: t("log.target"), width: "12%", cell: linked },
    {
      key: "outcome",
      title: t("log.result"),
      width: 104,
      cell: ({ outcome }) => <Status {...OUTCOMES[outcome]}>{t(`log.outcome.${outcome}`)}</Status>,
    },
    { key: "detail", title: t("log.detail"), card: "bare", cell: ({ detail }) => detail },
    { key: "address", title: t("log.address"), width: 124, cell: ({ address }) => address && <Clip text={address} /> },
  ];
}

export default function LogPage() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const [cursor] = useUrlState("cursor");
  const cameFromNewer = useLocation().state === "newer";
  const columns = useColumns();
  const query = useQuery({
    queryKey: ["log", cursor],
    queryFn: () =>
      body(api.GET("/api/v1/log", { params: { query: { limit: ENTRIES_PER_PAGE, cursor: cursor || undefined } } })),
  });
  const { data, pointerProps, catchUp } = useSteady(cursor, query.data);
  const next = data?.next;
  function showNew() {
    catchUp?.();
    scrollTo(0, 0);
  }
  function showOlder() {
    navigate(`?${new URLSearchParams({ cursor: next ?? "" })}`, { state: "newer" });
    scrollTo(0, 0);
  }
  // Cursors lead one way only, so the newer page is the one before in the browser's history.
  const showNewer = () => (cameFromNewer ? navigate(-1) : navigate("/log"));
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
  return (
    <Page
      title={t("log.title")}
      beside={<span className="quiet">{t("log.about")}</span>}
      actions={(cursor || next) && pager}
    >
      <Loaded query={{ ...query, data }}>
        {({ items }) => (
          <>
            <div {...pointerProps}>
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
        )}
      </Loaded>
    </Page>
  );
}
