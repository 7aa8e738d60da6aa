import { CheckCircleFilled, ClockCircleOutlined, ExclamationCircleFilled, StopOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Fact, Facts } from "../ui/Facts";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { RowProblem } from "../ui/RowProblem";
import { type Look, Status } from "../ui/Status";
import { byId, type Column, Line, type LineProps, Table } from "../ui/Table";
import { type Hub, type Hubs, hubsQuery } from "./queries";

const AMISS: Look = { tone: "warning", icon: ExclamationCircleFilled };
const LOOKS: Record<Hub["role"], Look> = {
  active: { tone: "good", icon: CheckCircleFilled },
  standby: { tone: "accent", icon: ClockCircleOutlined },
  gone: { tone: "quiet", icon: StopOutlined },
};

function HubLine({ row, columns }: LineProps<Hub>) {
  const below = row.problem && <RowProblem tone="warning" text={translated(row.problem)} />;
  return <Line row={row} columns={columns} below={below} />;
}

function Failover({ hubs: { database, items } }: { hubs: Hubs }) {
  const { t } = useTranslation();
  const standbys = items.filter(({ role }) => role === "standby");
  if (database === "sqlite") return t("hubs.needsPostgres");
  if (standbys.length === 0) return t("hubs.noStandby");
  if (standbys.every(({ problem }) => problem)) return <Status {...AMISS}>{t("hubs.notReady")}</Status>;
  return <Status {...LOOKS.active}>{t("hubs.ready")}</Status>;
}

export function HubsTab() {
  const { t } = useTranslation();
  const columns: Column<Hub>[] = [
    {
      key: "name",
      title: t("hubs.machine"),
      card: "bare",
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    {
      key: "role",
      title: t("hubs.role"),
      width: 130,
      cell: ({ role, problem }) => <Status {...(problem ? AMISS : LOOKS[role])}>{t(`hubs.roles.${role}`)}</Status>,
    },
    { key: "url", title: t("hubs.address"), width: "26%", cell: ({ url }) => <Clip text={url} /> },
    { key: "version", title: t("hubs.version"), width: 100, cell: ({ version }) => version },
    { key: "started", title: t("hubs.started"), width: 150, cell: ({ started_at }) => <Age time={started_at} /> },
    {
      key: "active",
      title: t("hubs.tookOver"),
      width: 150,
      cell: ({ active_since }) => (active_since ? <Age time={active_since} /> : <None />),
    },
    {
      key: "seen",
      title: t("hubs.lastSeen"),
      width: 150,
      cell: ({ role, last_seen_at }) => (role === "gone" ? <Age time={last_seen_at} /> : t("servers.now")),
    },
  ];
  return (
    <Loaded query={useQuery(hubsQuery)}>
      {(hubs) => (
        <>
          <Facts>
            <Fact label={t("hubs.database")}>{t(`hubs.databases.${hubs.database}`)}</Fact>
            <Fact label={t("hubs.databaseAddress")} wide>
              <code>{hubs.database_address}</code>
            </Fact>
            <Fact label={t("hubs.failover")} wide>
              <Failover hubs={hubs} />
            </Fact>
          </Facts>
          <Table label={t("hubs.title")} rows={hubs.items} rowKey={byId} columns={columns} line={HubLine} />
        </>
      )}
    </Loaded>
  );
}
