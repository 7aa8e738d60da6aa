import { useQuery } from "@tanstack/react-query";
import { Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatBytes } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { Dialog } from "../ui/Dialogs";
import { Figure } from "../ui/figures";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";
import { LastUse, shortId, Users } from "./marks";
import { type Copy, copiesQuery } from "./queries";

const SHOWN = 100;
const SEARCH_FROM = 12;

function Copies({ copies }: { copies: Copy[] }) {
  const { t } = useTranslation();
  const [search, setSearch] = useState("");
  const found = copies.filter(({ server_name, image_id }) =>
    `${server_name} ${shortId(image_id)}`.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const columns: Column<Copy>[] = [
    {
      key: "server",
      title: t("images.server"),
      cell: ({ server_id, server_name, online, driver_too_old }) => (
        <div className="image-name">
          <Link className="clip" to={`/servers/${server_id}`}>
            <Clip text={server_name} />
          </Link>
          {!online && <span className="badge">{t("images.offline")}</span>}
          {driver_too_old && <span className="badge">{t("images.driverTooOld")}</span>}
        </div>
      ),
    },
    { key: "id", title: t("images.id"), width: 116, cell: ({ image_id }) => <code>{shortId(image_id)}</code> },
    {
      key: "size",
      title: t("images.size"),
      width: 88,
      end: true,
      cell: ({ size_bytes }) => <Figure value={size_bytes} format={formatBytes} />,
    },
    { key: "used", title: t("images.lastUse"), width: 124, cell: (copy) => <LastUse {...copy} /> },
    { key: "users", title: t("images.usedBy"), width: 200, cell: (copy) => <Users {...copy} /> },
  ];
  return (
    <>
      {new Set(copies.map(({ image_id }) => image_id)).size > 1 && <p data-tone="warning">{t("images.differsText")}</p>}
      {copies.length > SEARCH_FROM && (
        <Input
          data-autofocus
          type="search"
          placeholder={t("images.searchServers")}
          aria-label={t("images.searchServers")}
          onChange={(event) => setSearch(event.target.value)}
        />
      )}
      <div className="image-scroll" {...SCROLLS}>
        <SmallTable
          label={t("images.heldBy")}
          rows={found.slice(0, SHOWN)}
          rowKey={({ server_id }) => server_id}
          columns={columns}
        />
      </div>
      {found.length > SHOWN && <p className="quiet">{t("images.moreServers", { count: found.length - SHOWN })}</p>}
    </>
  );
}

export function CopiesDialog({ name }: { name: string }) {
  return (
    <Dialog title={name} width={860}>
      <Loaded query={useQuery(copiesQuery(name))}>{(copies) => <Copies copies={copies} />}</Loaded>
    </Dialog>
  );
}
