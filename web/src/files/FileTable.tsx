import { FileOutlined, FolderFilled, LinkOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatFileBytes } from "../i18n/format";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { None } from "../ui/figures";
import { type Column, Table } from "../ui/Table";
import { Delete, type Here, Rename } from "./dialogs";
import { isUnfinished, type Path } from "./paths";
import { download, type Row } from "./queries";

const LAST_DATE_MS = 8.64e15;
const rowKey = ({ name }: Row) => name;
const foldersFirst = ({ isFolder, text }: Row) => `${isFolder ? "a" : "b"} ${text}`;

function Name({ row, to }: { row: Row; to: string }) {
  const { t } = useTranslation();
  const Icon = row.link !== null ? LinkOutlined : row.isFolder ? FolderFilled : FileOutlined;
  const name = <Clip text={row.text} />;
  return (
    <div className="file-name">
      <Icon aria-hidden data-tone="quiet" />
      {row.isFolder ? <Link to={to}>{name}</Link> : name}
      {row.link !== null && <Clip className="quiet" text={t("files.leadsTo", { path: row.link })} />}
      {isUnfinished(row.name) && <span className="badge">{t("files.unfinished")}</span>}
    </div>
  );
}

export function FileTable({ place, folder, rows, urlOf }: Here & { rows: Row[]; urlOf: (path: Path) => string }) {
  const { t } = useTranslation();

  const columns: Column<Row>[] = [
    {
      key: "name",
      title: t("files.field.name"),
      card: "bare",
      sortBy: foldersFirst,
      cell: (row) => <Name row={row} to={urlOf(row.path)} />,
    },
    {
      key: "size",
      title: t("files.field.size"),
      width: 110,
      end: true,
      sortBy: ({ sizeBytes }) => sizeBytes,
      cell: ({ sizeBytes }) => (sizeBytes === null ? <None /> : formatFileBytes(sizeBytes)),
    },
    {
      key: "modified",
      title: t("files.field.modified"),
      width: 140,
      sortBy: ({ modifiedMs }) => modifiedMs,
      cell: ({ modifiedMs }) =>
        Math.abs(modifiedMs) < LAST_DATE_MS ? <Age time={new Date(modifiedMs).toISOString()} /> : <None />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 250,
      end: true,
      card: "bare",
      cell: (row) => (
        <div className="actions">
          <AtOnce {...IN_ROW} action={() => download(place, row)}>
            {t("files.download")}
          </AtOnce>
          <Button {...IN_ROW} onClick={() => openDialog(<Rename place={place} folder={folder} row={row} />)}>
            {t("files.rename")}
          </Button>
          <Button {...IN_ROW} danger onClick={() => openDialog(<Delete place={place} row={row} />)}>
            {t("ui.delete")}
          </Button>
        </div>
      ),
    },
  ];
  return <Table label={t("files.title")} rows={rows} columns={columns} rowKey={rowKey} defaultSort="name" />;
}
