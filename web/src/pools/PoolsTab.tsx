import { ClusterOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Checkbox, Form } from "antd";
import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { HistoryAction } from "../log/History";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { None } from "../ui/figures";
import { AddButton } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { RowProblem } from "../ui/RowProblem";
import { byId, type Column, Line, type LineProps, Table } from "../ui/Table";
import { useUrlState } from "../ui/useUrlState";
import { PoolStatus } from "./marks";
import { AddPool, EditPool } from "./PoolDialog";
import { deletePool, isCluster, type Pool, poolsQuery } from "./queries";
import { WatcherDialog } from "./WatcherDialog";

function DeletePool({ pool: { id, name, status } }: { pool: Pool }) {
  const { t } = useTranslation();
  return (
    <FormDialog<{ force?: boolean }>
      title={t("pools.delete.title", { name })}
      verb={t("ui.delete")}
      danger
      action={({ force = false }) => deletePool(id, force)}
    >
      <Form.Item>{t("pools.delete.cost")}</Form.Item>
      {status === "offline" && (
        <Form.Item name="force" valuePropName="checked" extra={t("pools.delete.forceText")}>
          <Checkbox>{t("pools.delete.force")}</Checkbox>
        </Form.Item>
      )}
    </FormDialog>
  );
}

function PoolActions({ pool }: { pool: Pool }) {
  const { t } = useTranslation();
  return (
    <div className="actions">
      <Action {...IN_ROW} onClick={() => openDialog(<WatcherDialog pool={pool} />)}>
        {t("pools.watcher.verb")}
      </Action>
      <Action {...IN_ROW} onClick={() => openDialog(<EditPool pool={pool} />)}>
        {t("ui.edit")}
      </Action>
      <Action {...IN_ROW} danger onClick={() => openDialog(<DeletePool pool={pool} />)}>
        {t("ui.delete")}
      </Action>
      <HistoryAction title={pool.name} about={pool.id} />
    </div>
  );
}

function PoolLine({ row, columns }: LineProps<Pool>) {
  const { t } = useTranslation();
  const isEmpty = isCluster(row.id) && row.status === "online" && row.server_count === 0;
  const problem = translated(row.problem ?? row.warning) ?? (isEmpty && t("pools.noNodes"));
  const below = problem && <RowProblem tone={row.status === "offline" ? "bad" : "warning"} text={problem} />;
  return <Line row={row} columns={columns} below={below} />;
}

function PoolsTable({ pools }: { pools: Pool[] }) {
  const { t } = useTranslation();
  const [askedId, setAskedId] = useUrlState("watcher");
  const asked = pools.find(({ id }) => id === askedId && isCluster(id));
  useEffect(() => {
    if (!asked) return;
    setAskedId("");
    openDialog(<WatcherDialog pool={asked} />);
  }, [asked, setAskedId]);
  const optional = (text: string | null) => (text ? <Clip text={text} /> : <None />);
  const columns: Column<Pool>[] = [
    {
      key: "name",
      title: t("pools.name"),
      card: "bare",
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    { key: "status", title: t("servers.column.status"), width: 124, cell: (pool) => <PoolStatus pool={pool} /> },
    {
      key: "servers",
      title: t("pools.servers"),
      width: 80,
      cell: ({ id, server_count }) => <Link to={`/servers?pool=${id}`}>{formatCount(server_count)}</Link>,
    },
    {
      key: "gpus",
      title: t("servers.column.gpus"),
      width: 110,
      cell: (pool) => t("servers.freeOf", { free: pool.free_gpu_count, total: pool.gpu_count }),
    },
    { key: "address", title: t("pools.address"), width: "20%", card: "wide", cell: ({ address }) => optional(address) },
    { key: "namespace", title: t("pools.namespace"), width: "9%", cell: ({ namespace }) => optional(namespace) },
    { key: "version", title: t("pools.version"), width: 90, cell: ({ version }) => optional(version) },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 240,
      end: true,
      card: "bare",
      cell: (pool) => isCluster(pool.id) && <PoolActions pool={pool} />,
    },
  ];
  return <Table label={t("pools.title")} rows={pools} rowKey={byId} columns={columns} line={PoolLine} />;
}

export function PoolsTab() {
  const { t } = useTranslation();
  const add = <AddButton dialog={<AddPool />}>{t("pools.add")}</AddButton>;
  return (
    <Loaded query={useQuery(poolsQuery)}>
      {(pools) =>
        pools.some(({ id }) => isCluster(id)) ? (
          <>
            <div className="inline listing-intro">
              <p className="quiet">{t("pools.order")}</p>
              {add}
            </div>
            <PoolsTable pools={pools} />
          </>
        ) : (
          <Notice icon={ClusterOutlined} title={t("pools.empty")} text={t("pools.intro")}>
            {add}
          </Notice>
        )
      }
    </Loaded>
  );
}
