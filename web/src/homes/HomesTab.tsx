import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { type Column, Table } from "../ui/Table";
import { HomeActions } from "./HomeActions";
import { MoveProgress, Place, Quota, Size } from "./marks";
import { type Home, homesQuery, isMoving } from "./queries";

const byOwner = ({ user_id }: Home) => user_id;

function Where({ home }: { home: Home }) {
  if (home.move && isMoving(home)) return <MoveProgress move={home.move} />;
  if (!home.problem) return <Place home={home} />;
  return (
    <span data-tone="bad">
      <Clip text={translated(home.problem)} />
    </span>
  );
}

export function HomesTab() {
  const { t } = useTranslation();
  const size = (key: "home_bytes" | "container_bytes", title: string): Column<Home> => ({
    key,
    title,
    width: 124,
    end: true,
    sortBy: (home) => home[key],
    cell: (home) => (home.place === "none" && home[key] === 0 ? <None /> : <Size bytes={home[key]} />),
  });
  const columns: Column<Home>[] = [
    {
      key: "owner",
      title: t("containers.field.owner"),
      width: "14%",
      card: "bare",
      sortBy: ({ owner }) => owner,
      cell: ({ owner }) => <Clip className="row-name" text={owner} />,
    },
    {
      key: "where",
      title: t("homes.where"),
      sortBy: (home) => home.server_name,
      cell: (home) => <Where home={home} />,
    },
    size("home_bytes", t("homes.inHome")),
    size("container_bytes", t("homes.inContainers")),
    {
      key: "quota",
      title: t("homes.quota"),
      width: 140,
      end: true,
      sortBy: ({ over_quota }) => Number(over_quota),
      cell: (home) => <Quota home={home} />,
    },
    {
      key: "measured",
      title: t("homes.measured"),
      width: 140,
      sortBy: ({ measured_at }) => measured_at,
      cell: ({ measured_at }) => (measured_at ? <Age time={measured_at} /> : <None />),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 220,
      end: true,
      card: "bare",
      cell: (home) => (
        <div className="actions">
          <HomeActions home={home} {...IN_ROW} />
        </div>
      ),
    },
  ];
  return (
    <Loaded query={useQuery(homesQuery)}>
      {(homes) => (
        <Table label={t("homes.diskUse")} rows={homes} rowKey={byOwner} columns={columns} defaultSort="-home_bytes" />
      )}
    </Loaded>
  );
}
