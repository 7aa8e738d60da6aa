import { IconProvider } from "@ant-design/icons";
import { t } from "i18next";
import { type CSSProperties, createContext, memo, type ReactNode, use, useMemo } from "react";
import { Link } from "react-router";
import { hasNotes, RowNotes } from "../health/notes";
import { isUnwatched, PoolMark, Unwatched } from "../pools/marks";
import { isCluster } from "../pools/queries";
import { PowerMark } from "../power/PowerMark";
import { Clip } from "../ui/Clip";
import { Meter, Unknown } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { byId, type Column, Line, type LineProps, Table } from "../ui/Table";
import { freeGpuCount } from "./fleet";
import { GpuRows } from "./GpuRows";
import { ImageRows } from "./ImageRows";
import { GpuCells, LastOnline, ServerStatus, SimulatedMark } from "./marks";
import type { Brief, Server } from "./queries";
import { useWholeRow, useWholeRowsNear } from "./rows";
import { RowActions } from "./ServerActions";
import { SelectServer } from "./selection";

type View = "gpus" | "images";

/** The whole of it follows a moment later, where a search or a long jump has brought it into sight. */
type Row = Brief & { whole?: Server };

const ofWhole = (cell: (server: Server) => ReactNode) => (row: Row) => row.whole && cell(row.whole);

// Each new icon would search the document for its stylesheet, which those of the top bar have put there.
const STYLED_ALREADY = { zeroRuntime: true };

const ShownBelow = createContext<View | null>(null);

const ServerLine = memo(function ServerLine({ row, columns }: LineProps<Row>) {
  const server = useWholeRow(row.id);
  const view = use(ShownBelow);
  if (!server) {
    const room = view && <div className={`server-room ${view}`} style={{ "--gpus": row.gpu_count } as CSSProperties} />;
    return <Line row={row} columns={columns} below={room} className={view ? "heading" : ""} />;
  }
  const below = (view || hasNotes(server)) && (
    <div className="server-below">
      <RowNotes server={server} />
      {view === "gpus" && isUnwatched(server) && <Unwatched server={server} />}
      {view === "gpus" && <GpuRows server={server} />}
      {view === "images" && server.disk_percent !== null && (
        <p className="server-disk">
          <span className="quiet">{t("servers.column.disk")}</span>
          <Meter percent={server.disk_percent} />
        </p>
      )}
      {view === "images" &&
        (isCluster(server.pool_id) ? <p className="quiet">{t("pools.noImages")}</p> : <ImageRows server={server} />)}
    </div>
  );
  const className = `${view ? "heading" : ""} ${server.status === "offline" ? "stale" : ""} ${isUnwatched(server) ? "unwatched" : ""}`;
  return <Line row={{ ...row, whole: server }} columns={columns} below={below} className={className} />;
});

function useColumns(view: View) {
  return useMemo<Column<Row>[]>(
    () => [
      {
        key: "name",
        title: t("servers.column.name"),
        card: "bare",
        sortBy: (server) => server.name,
        cell: (server) => (
          <span className="server-name">
            <SelectServer id={server.id} name={server.name} hidden={isCluster(server.pool_id)} />
            <Link className="row-link" to={`/servers/${server.id}`}>
              <Clip text={(server.whole ?? server).name} />
            </Link>
            <PoolMark server={server.whole ?? server} />
            <SimulatedMark simulated={server.simulated} />
          </span>
        ),
      },
      {
        key: "status",
        title: t("servers.column.status"),
        width: 124,
        sortBy: (server) => server.status,
        cell: ofWhole((server) => (
          <span className="server-status">
            <ServerStatus server={server} />
            <PowerMark server={server} />
          </span>
        )),
      },
      {
        key: "address",
        title: t("servers.column.address"),
        width: "9.5%",
        sortBy: (server) => server.ip_address,
        cell: ({ ip_address }) => (ip_address ? <Clip text={ip_address} /> : <Unknown />),
      },
      // No sorting by a live figure: it would move the row under the pointer.
      {
        key: "cpu",
        title: t("servers.column.cpu"),
        width: "9%",
        cell: ofWhole((server) => <Meter percent={server.cpu_percent} />),
      },
      {
        key: "memory",
        title: t("servers.column.memory"),
        width: "10%",
        cell: ofWhole((server) => <Meter percent={server.memory_percent} />),
      },
      ...(view === "gpus"
        ? [
            {
              key: "gpus",
              title: t("servers.column.gpus"),
              width: 196,
              cell: ofWhole((server) => <GpuCells server={server} free={freeGpuCount(server)} />),
            },
          ]
        : []),
      {
        key: "lastOnline",
        title: t("servers.column.lastOnline"),
        width: 124,
        cell: ofWhole((server) => <LastOnline server={server} />),
      },
      {
        key: "actions",
        title: t("ui.actions"),
        width: view === "images" ? 390 : 244,
        end: true,
        card: "bare",
        cell: ofWhole((server) => <RowActions server={server} withImages={view === "images"} />),
      },
    ],
    [view],
  );
}

export function ServersTable({ servers, view, compact }: { servers: Brief[]; view: View; compact: boolean }) {
  const { fetchNear, failure } = useWholeRowsNear();
  return (
    <ShownBelow value={compact ? null : view}>
      <Loaded query={failure}>{() => null}</Loaded>
      <IconProvider value={STYLED_ALREADY}>
        <Table<Row>
          key={`${view} ${compact}`}
          label={t("servers.title")}
          rows={servers}
          rowKey={byId}
          columns={useColumns(view)}
          defaultSort="name"
          line={ServerLine}
          onNear={fetchNear}
          rowsApart
          estimatedRowPx={compact ? 40 : 182}
        />
      </IconProvider>
    </ShownBelow>
  );
}
