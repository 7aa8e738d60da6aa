import { BlockOutlined, PushpinFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatBytes } from "../i18n/format";
import { HistoryAction } from "../log/History";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { Figure, None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { type Column, Table } from "../ui/Table";
import { CopiesDialog } from "./CopiesDialog";
import { DeleteImage } from "./DeleteImage";
import { byLastUse, byName, DriverNeeded, isId, LastUse, StartAndPull, shortId, Users } from "./marks";
import { fleetImagesQuery, type Image, setPin } from "./queries";

const KINDS = {
  used: (image: Image) => image.container_count > 0,
  unused: (image: Image) => image.container_count === 0,
  pinned: (image: Image) => image.pinned,
  differs: (image: Image) => image.version_count > 1,
  untagged: (image: Image) => isId(image.name),
};
type Kind = keyof typeof KINDS;

function Name({ name, pinned, allowed }: Image) {
  const { t } = useTranslation();
  return (
    <div className="image-name">
      <Clip className="row-name" text={isId(name) ? shortId(name) : name} />
      {pinned && (
        <span className="badge">
          <PushpinFilled aria-hidden /> {t("images.kind.pinned")}
        </span>
      )}
      {!allowed && <span className="badge">{t("images.notAllowed")}</span>}
    </div>
  );
}

function Holders({ name, server_count: count, version_count }: Image) {
  const { t } = useTranslation();
  if (count === 0) return <None />;
  return (
    <span className="inline">
      <button type="button" className="text-link" onClick={() => openDialog(<CopiesDialog name={name} />)}>
        {t("images.servers", { count })}
      </button>
      {version_count > 1 && (
        <span data-tone="warning" title={t("images.differsText")}>
          {t("images.versions", { count: version_count })}
        </span>
      )}
    </span>
  );
}

function Actions({ name, pinned, allowed, server_count }: Image) {
  const { t } = useTranslation();
  const { can } = useSession();
  return (
    <div className="actions">
      {!isId(name) && <StartAndPull name={name} allowed={allowed} />}
      {can("image.pin") && (
        <AtOnce {...IN_ROW} className="pin-action" action={() => setPin(name, !pinned)}>
          {pinned ? t("images.unpin") : t("images.pin")}
        </AtOnce>
      )}
      {can("image.delete") && (
        <Action
          {...IN_ROW}
          danger
          blockedBy={pinned && t("images.unpinFirst")}
          onClick={() => openDialog(<DeleteImage name={name} serverCount={server_count} />)}
        >
          {t("ui.delete")}
        </Action>
      )}
      <HistoryAction title={name} about={name} />
    </div>
  );
}

function useColumns(): Column<Image>[] {
  const { t } = useTranslation();
  const { can } = useSession();
  return [
    { key: "name", title: t("images.image"), card: "bare", sortBy: byName, cell: (image) => <Name {...image} /> },
    {
      key: "servers",
      title: t("images.heldBy"),
      width: 160,
      sortBy: ({ server_count }) => server_count,
      cell: (image) => <Holders {...image} />,
    },
    {
      key: "size",
      title: t("images.size"),
      width: 96,
      end: true,
      sortBy: ({ size_bytes }) => size_bytes,
      cell: ({ size_bytes, server_count }) =>
        server_count > 0 ? <Figure value={size_bytes} format={formatBytes} /> : <None />,
    },
    { key: "cuda", title: t("images.cuda"), width: 120, end: true, cell: ({ cuda }) => <DriverNeeded cuda={cuda} /> },
    {
      key: "used",
      title: t("images.lastUse"),
      width: 132,
      sortBy: byLastUse,
      cell: (image) => <LastUse {...image} />,
    },
    {
      key: "users",
      title: t("images.usedBy"),
      width: "16%",
      card: "wide",
      sortBy: ({ container_count }) => container_count,
      cell: (image) => <Users {...image} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: can("image.delete") ? 264 : 108,
      end: true,
      card: "bare",
      cell: (image) => <Actions {...image} />,
    },
  ];
}

export function FleetTab() {
  const { t } = useTranslation();
  const filters = useFilters("show");
  const columns = useColumns();
  const ofKind = Object.hasOwn(KINDS, filters.choice) ? KINDS[filters.choice as Kind] : () => true;
  const draw = (images: Image[]) => {
    const shown = images.filter((image) => ofKind(image) && filters.finds(image.name, ...image.users));
    return (
      <>
        <div className="inline">
          <Filters
            filters={filters}
            searchLabel={t("images.search")}
            choiceLabel={t("images.show")}
            choices={[
              { value: "", label: t("images.anyKind") },
              ...(Object.keys(KINDS) as Kind[]).map((value) => ({ value, label: t(`images.kind.${value}`) })),
            ]}
          />
        </div>
        {shown.length > 0 ? (
          <Table label={t("images.fleet")} rows={shown} rowKey={byName} columns={columns} defaultSort="name" />
        ) : filters.search || filters.choice ? (
          <NoMatch filters={filters} />
        ) : (
          <Notice icon={BlockOutlined} title={t("images.empty")} text={t("images.emptyText")}>
            <Link to="?tab=catalogue">{t("images.openCatalogue")}</Link>
          </Notice>
        )}
      </>
    );
  };
  return <Loaded query={useQuery(fleetImagesQuery(filters.choice === "untagged"))}>{draw}</Loaded>;
}
