import { TableOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Loaded } from "../ui/Loaded";
import { byId, type Column, Table } from "../ui/Table";
import { useUrlState } from "../ui/useUrlState";
import { SweepActions } from "./actions";
import { NameLink, SweepProgress } from "./marks";
import { NoneYet } from "./NoneYet";
import { Pager } from "./Pager";
import { type Sweep, sweepsQuery } from "./queries";

export function SweepTable({ sweeps }: { sweeps: Sweep[] }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const columns: Column<Sweep>[] = [
    {
      key: "name",
      title: t("tasks.sweep.title"),
      width: "19%",
      card: "bare",
      cell: ({ id, name }) => <NameLink to={`/sweeps/${id}`} name={name} />,
    },
    { key: "tasks", title: t("tasks.sweep.tasks"), card: "bare", cell: (sweep) => <SweepProgress sweep={sweep} /> },
    { key: "owner", title: t("containers.field.owner"), width: "8%", cell: ({ owner }) => <Clip text={owner} /> },
    { key: "created", title: t("tasks.field.submitted"), width: 128, cell: (sweep) => <Age time={sweep.created_at} /> },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 208,
      end: true,
      card: "bare",
      cell: (sweep) => (
        <div className="actions">
          <SweepActions {...IN_ROW} sweep={sweep} />
        </div>
      ),
    },
  ];
  const shown = columns.filter(({ key }) => key !== "owner" || can("everyone.manage"));
  return <Table label={t("tasks.tab.sweeps")} rows={sweeps} rowKey={byId} columns={shown} estimatedRowPx={52} />;
}

export function SweepsTab() {
  const [cursor] = useUrlState("cursor");
  return (
    <Loaded query={useQuery(sweepsQuery(cursor || undefined))}>
      {({ items, next }) => (
        <>
          {items.length > 0 ? <SweepTable sweeps={items} /> : <NoneYet sort="sweeps" icon={TableOutlined} />}
          <Pager next={next} />
        </>
      )}
    </Loaded>
  );
}
