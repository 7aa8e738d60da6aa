import { CheckCircleFilled, ExclamationCircleFilled, FolderOpenOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Checkbox, Form, Input, Select } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { HistoryAction } from "../log/History";
import { projectsQuery } from "../projects/queries";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { Dialog, openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { AddButton, Listing } from "../ui/Listing";
import { Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { addFolder, changeFolder, deleteFolder, type Folder, foldersQuery, type NewFolder } from "./queries";

function FolderDialog({ folder }: { folder?: Folder }) {
  const { t } = useTranslation();
  const projects = useQuery(projectsQuery).data ?? [];
  const save = (body: NewFolder) => (folder ? changeFolder(folder.id, body) : addFolder(body));
  return (
    <FormDialog<NewFolder>
      title={folder ? t("folders.editTitle", { name: folder.name }) : t("folders.add")}
      verb={folder ? t("ui.save") : t("folders.add")}
      initialValues={{ read_only: true, ...folder, path: folder?.path ?? "", project_id: folder?.project_id ?? "" }}
      action={(values) => save({ ...values, project_id: values.project_id || null })}
    >
      <Form.Item name="name" label={t("folders.name")} extra={t("folders.nameText")} rules={[{ required: true }]}>
        <Input data-autofocus autoComplete="off" spellCheck={false} />
      </Form.Item>
      <Form.Item name="path" label={t("folders.path")} extra={t("folders.pathText")} rules={[{ required: true }]}>
        <Input autoComplete="off" spellCheck={false} />
      </Form.Item>
      <Form.Item name="project_id" label={t("folders.for")}>
        <Select
          options={[
            { value: "", label: t("folders.everyone") },
            ...projects.map(({ id, name }) => ({ value: id, label: name })),
          ]}
        />
      </Form.Item>
      <Form.Item name="read_only" valuePropName="checked">
        <Checkbox>{t("folders.readOnly")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}

function Servers({ folder: { name, server_count: count, lacking } }: { folder: Folder }) {
  const { t } = useTranslation();
  const explain = () =>
    openDialog(
      <Dialog title={t("folders.lackingTitle", { name })}>
        {lacking.map(({ server_name, reason }) => (
          <p key={server_name}>
            <b>{server_name}</b> {translated(reason)}
          </p>
        ))}
      </Dialog>,
    );
  if (lacking.length === 0) {
    return (
      <Status tone="good" icon={CheckCircleFilled}>
        {t("folders.onAll", { count })}
      </Status>
    );
  }
  return (
    <button type="button" className="text-link" onClick={explain}>
      <Status tone="warning" icon={ExclamationCircleFilled}>
        {t("folders.onSome", { count: lacking.length })}
      </Status>
    </button>
  );
}

function FolderActions({ folder }: { folder: Folder }) {
  const { t } = useTranslation();
  const title = t("folders.deleteTitle", { name: folder.name });
  const confirmDelete = () =>
    openDialog(
      <Confirm title={title} verb={t("ui.delete")} action={() => deleteFolder(folder.id)}>
        {t("folders.deleteCost")}
      </Confirm>,
    );
  return (
    <div className="actions">
      <Action {...IN_ROW} onClick={() => openDialog(<FolderDialog folder={folder} />)}>
        {t("ui.edit")}
      </Action>
      <Action {...IN_ROW} danger onClick={confirmDelete}>
        {t("ui.delete")}
      </Action>
      <HistoryAction title={folder.name} about={folder.id} />
    </div>
  );
}

export function FoldersTab() {
  const { t } = useTranslation();
  const columns: Column<Folder>[] = [
    {
      key: "name",
      title: t("folders.inside"),
      width: "18%",
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ mounted_at }) => <Clip className="row-name" text={mounted_at} />,
    },
    { key: "path", title: t("folders.path"), card: "wide", cell: ({ path }) => <Clip text={path ?? ""} /> },
    {
      key: "project",
      title: t("folders.for"),
      width: "12%",
      sortBy: ({ project_name }) => project_name,
      cell: ({ project_name }) => <Clip text={project_name ?? t("folders.everyone")} />,
    },
    {
      key: "access",
      title: t("folders.access"),
      width: 110,
      cell: ({ read_only }) => (read_only ? t("folders.readOnly") : t("folders.writable")),
    },
    { key: "servers", title: t("folders.servers"), width: 190, cell: (folder) => <Servers folder={folder} /> },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 182,
      end: true,
      card: "bare",
      cell: (folder) => <FolderActions folder={folder} />,
    },
  ];
  const add = <AddButton dialog={<FolderDialog />}>{t("folders.add")}</AddButton>;
  return (
    <Listing
      query={useQuery(foldersQuery)}
      icon={FolderOpenOutlined}
      emptyTitle={t("folders.empty")}
      intro={t("folders.intro")}
      add={add}
    >
      {(folders) => (
        <Table label={t("folders.title")} rows={folders} rowKey={byId} columns={columns} defaultSort="name" />
      )}
    </Listing>
  );
}
