import { BuildOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { StartContainer } from "../containers/StartContainer";
import { Whose } from "../containers/Whose";
import { formatBytes, formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { byLastUse, LastUse, Users } from "../images/marks";
import { HistoryDialog } from "../log/History";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { None } from "../ui/figures";
import { AddButton } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { RowMenu } from "../ui/RowMenu";
import { byId, type Column, Line, type LineProps, Table } from "../ui/Table";
import { BuildLog } from "./BuildLog";
import { BuildImage, ShareImage } from "./dialogs";
import { BuildState, shortName } from "./marks";
import { deleteOwnImage, fetchSource, type ListedOwnImage, type OwnImage, ownImagesQuery } from "./queries";
import "./builds.css";

function BuildButton() {
  const { t } = useTranslation();
  if (!useSession().can("image.build")) return null;
  return <AddButton dialog={<BuildImage />}>{t("builds.buildTitle")}</AddButton>;
}

function Actions({ image }: { image: OwnImage }) {
  const { t } = useTranslation();

  const { can, user } = useSession();
  const name = shortName(image);
  async function edit() {
    const { dockerfile } = await fetchSource(image.id);
    openDialog(<BuildImage earlier={{ name, dockerfile: dockerfile ?? "" }} />);
  }
  const mine = image.owner === user.username;
  const manages = (mine || can("everyone.manage")) && can("image.share");
  const confirmDelete = (
    <Confirm title={t("builds.deleteTitle", { name })} verb={t("ui.delete")} action={() => deleteOwnImage(image.id)}>
      <Whose owner={image.owner} />
      {t("builds.deleteCost")}
    </Confirm>
  );
  const choices = [
    manages && { label: t("builds.log"), dialog: <BuildLog image={image} /> },
    { label: t("log.history"), dialog: <HistoryDialog title={image.name} about={image.name} /> },
    manages && { label: t("ui.delete"), danger: true, dialog: confirmDelete },
  ];
  return (
    <div className="actions">
      {mine && image.origin === "built" && can("image.build") && (
        <AtOnce {...IN_ROW} blockedBy={image.state === "working" && t("builds.busy")} action={edit}>
          {t("ui.edit")}
        </AtOnce>
      )}
      {can("container.create") && (
        <Action
          {...IN_ROW}
          blockedBy={!image.usable && t("builds.notReady")}
          onClick={() => openDialog(<StartContainer image={image.name} />)}
        >
          {t("builds.run")}
        </Action>
      )}
      {manages && (
        <Action {...IN_ROW} onClick={() => openDialog(<ShareImage image={image} />)}>
          {t("builds.share")}
        </Action>
      )}
      <RowMenu name={name} choices={choices} />
    </div>
  );
}

function Holders({ image: { servers, in_registry, usable } }: { image: OwnImage }) {
  const { t } = useTranslation();
  const names = servers.map(({ name, online }) => (online ? name : t("builds.offline", { name })));
  if (in_registry) names.unshift(t("builds.registry"));
  if (names.length > 0) return <Clip text={formatList(names)} />;
  return usable ? <span data-tone="bad">{t("builds.lost")}</span> : <None />;
}

function useColumns(): Column<ListedOwnImage>[] {
  const { t } = useTranslation();
  const audience = ({ project_name, visibility }: OwnImage) => project_name ?? t(`builds.visibility.${visibility}`);
  return [
    {
      key: "name",
      title: t("builds.name"),
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ name, made_at }) => (
        <div className="own-name">
          <Clip className="row-name" text={name} />
          {made_at && (
            <small className="quiet">
              {t("builds.made")} <Age time={made_at} />
            </small>
          )}
        </div>
      ),
    },
    {
      key: "state",
      title: t("builds.status"),
      width: 110,
      sortBy: ({ state }) => state,
      cell: (row) => <BuildState {...row} />,
    },
    {
      key: "who",
      title: t("builds.visibleTo"),
      width: 110,
      sortBy: audience,
      cell: (row) => <Clip text={audience(row)} />,
    },
    { key: "holders", title: t("builds.heldBy"), width: "10%", cell: (image) => <Holders image={image} /> },
    {
      key: "size",
      title: t("builds.size"),
      width: 100,
      end: true,
      sortBy: ({ size_bytes }) => size_bytes,
      cell: ({ size_bytes }) => (size_bytes === null ? <None /> : formatBytes(size_bytes)),
    },
    {
      key: "used",
      title: t("images.lastUse"),
      width: 132,
      sortBy: byLastUse,
      cell: (image) => (image.usable ? <LastUse {...image} /> : <None />),
    },
    {
      key: "users",
      title: t("images.usedBy"),
      width: "10%",
      sortBy: ({ container_count }) => container_count,
      cell: (image) => <Users {...image} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 212,
      end: true,
      card: "bare",
      cell: (row) => <Actions image={row} />,
    },
  ];
}

function Row(props: LineProps<ListedOwnImage>) {
  const { t } = useTranslation();
  const { reason, registry_problem, usable, state } = props.row;
  const said = [
    translated(reason),
    usable && state !== "ready" && t("builds.earlierWorks"),
    translated(registry_problem),
  ].filter(Boolean);
  return <Line {...props} below={said.length > 0 && <p className="own-reason quiet">{said.join(" ")}</p>} />;
}

function OwnImages({ images }: { images: ListedOwnImage[] }) {
  const { t } = useTranslation();
  const { user } = useSession();
  const filters = useFilters("whose");
  const columns = useColumns();
  if (images.length === 0) {
    return (
      <Notice icon={BuildOutlined} title={t("builds.emptyTitle")} text={t("builds.emptyText")}>
        <BuildButton />
      </Notice>
    );
  }
  const shown = images.filter(
    ({ name, owner, project_name, users }) =>
      (!filters.choice || owner === user.username) && filters.finds(name, project_name, ...users),
  );
  return (
    <>
      <div className="inline">
        <Filters
          filters={filters}
          searchLabel={t("builds.search")}
          choiceLabel={t("builds.whose")}
          choices={[
            { value: "", label: t("builds.anyones") },
            { value: "mine", label: t("builds.mine") },
          ]}
        />
        <div className="push">
          <BuildButton />
        </div>
      </div>
      {shown.length === 0 ? (
        <NoMatch filters={filters} />
      ) : (
        <Table label={t("builds.tab")} rows={shown} rowKey={byId} columns={columns} defaultSort="name" line={Row} />
      )}
    </>
  );
}

export function OwnImagesTab() {
  return <Loaded query={useQuery(ownImagesQuery)}>{(images) => <OwnImages images={images} />}</Loaded>;
}
