import { TeamOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Form, Input, Select } from "antd";
import { useTranslation } from "react-i18next";
import { classesQuery } from "../classes/queries";
import { formatCount, formatList } from "../i18n/format";
import { HistoryAction } from "../log/History";
import { ImportRoster } from "../rosters/ImportRoster";
import { useSession } from "../session/useSession";
import { usersQuery } from "../settings/queries";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { None } from "../ui/figures";
import { AddButton, Listing } from "../ui/Listing";
import { NumberInput } from "../ui/NumberInput";
import { byId, type Column, Table } from "../ui/Table";
import { addProject, changeProject, deleteProject, type NewProject, type Project, projectsQuery } from "./queries";

function ProjectDialog({ project }: { project?: Project }) {
  const { t } = useTranslation();
  const users = useQuery(usersQuery).data ?? [];
  const { can, user } = useSession();
  const managers = users.filter(({ role }) => role === "manager" || role === "admin");
  return (
    <FormDialog<NewProject>
      title={project ? t("projects.editTitle", { name: project.name }) : t("projects.add")}
      verb={project ? t("ui.save") : t("projects.add")}
      initialValues={project ?? { members: [], managers: can("everyone.manage") ? [] : [user.username] }}
      action={(values) => (project ? changeProject(project.id, values) : addProject(values))}
    >
      <Form.Item name="name" label={t("projects.name")} rules={[{ required: true, whitespace: true }]}>
        <Input data-autofocus autoComplete="off" />
      </Form.Item>
      <Form.Item name="managers" label={t("projects.managers")} extra={t("projects.managersText")}>
        <Select mode="multiple" options={managers.map(({ username }) => ({ value: username }))} />
      </Form.Item>
      <Form.Item name="members" label={t("projects.members")}>
        <Select mode="multiple" options={users.map(({ username }) => ({ value: username }))} />
      </Form.Item>
      <Form.Item
        name="quota_gpus"
        label={t("quotas.field")}
        extra={can("project.quota") ? t("quotas.projectText") : t("projects.quotaByAdmin")}
      >
        <NumberInput disabled={!can("project.quota")} min={0} placeholder={t("quotas.none")} style={{ width: 120 }} />
      </Form.Item>
    </FormDialog>
  );
}

function ProjectActions({ project }: { project: Project }) {
  const { t } = useTranslation();
  const { can, user } = useSession();
  const blockedBy = !can("everyone.manage") && !project.managers.includes(user.username) && t("projects.notManager");
  const isClass = useQuery(classesQuery).data?.some(({ project_id }) => project_id === project.id);
  const confirmDelete = () =>
    openDialog(
      <Confirm
        title={t("projects.deleteTitle", { name: project.name })}
        verb={t("ui.delete")}
        action={() => deleteProject(project.id)}
      >
        {t("projects.deleteCost")}
      </Confirm>,
    );
  return (
    <div className="actions">
      <Action {...IN_ROW} blockedBy={blockedBy} onClick={() => openDialog(<ImportRoster project={project} />)}>
        {t("rosters.title")}
      </Action>
      <Action {...IN_ROW} blockedBy={blockedBy} onClick={() => openDialog(<ProjectDialog project={project} />)}>
        {t("ui.edit")}
      </Action>
      <Action {...IN_ROW} danger blockedBy={blockedBy || (!!isClass && t("projects.isClass"))} onClick={confirmDelete}>
        {t("ui.delete")}
      </Action>
      <HistoryAction title={project.name} about={project.id} />
    </div>
  );
}

export function ProjectsTab() {
  const { t } = useTranslation();
  const columns: Column<Project>[] = [
    {
      key: "name",
      title: t("projects.name"),
      width: "18%",
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    {
      key: "managers",
      title: t("projects.managers"),
      width: "14%",
      cell: ({ managers }) => (managers.length > 0 ? <Clip text={formatList(managers)} /> : <None />),
    },
    {
      key: "members",
      title: t("projects.members"),
      card: "wide",
      sortBy: ({ members }) => members.length,
      cell: ({ members }) =>
        members.length > 0 ? <Clip text={[members.length, formatList(members)].join(" · ")} /> : <None />,
    },
    {
      key: "quota",
      title: t("quotas.field"),
      width: 100,
      end: true,
      sortBy: ({ quota_gpus }) => quota_gpus ?? Number.POSITIVE_INFINITY,
      cell: ({ quota_gpus }) =>
        quota_gpus === null ? <span className="quiet">{t("quotas.none")}</span> : formatCount(quota_gpus),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 280,
      end: true,
      card: "bare",
      cell: (project) => <ProjectActions project={project} />,
    },
  ];
  const add = <AddButton dialog={<ProjectDialog />}>{t("projects.add")}</AddButton>;
  return (
    <Listing
      query={useQuery(projectsQuery)}
      icon={TeamOutlined}
      emptyTitle={t("projects.empty")}
      intro={t("projects.intro")}
      add={add}
    >
      {(projects) => (
        <Table label={t("projects.title")} rows={projects} rowKey={byId} columns={columns} defaultSort="name" />
      )}
    </Listing>
  );
}
