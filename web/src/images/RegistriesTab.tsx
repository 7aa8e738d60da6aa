import { LockOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App, Form, Input, Select } from "antd";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../api/client";
import { HistoryAction } from "../log/History";
import { projectsQuery } from "../projects/queries";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { VERBATIM } from "../ui/keyboard";
import { AddButton, Listing } from "../ui/Listing";
import { byId, type Column, Table } from "../ui/Table";
import { addRegistry, changeRegistry, deleteRegistry, type Registry, registriesQuery, testRegistry } from "./queries";

type Values = Schemas["NewRegistry"];

function RegistryDialog({ registry }: { registry?: Registry }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Values>();
  const address = Form.useWatch("address", form);
  const keepsPassword = registry?.has_password && address === registry.address;
  const projects = useQuery(projectsQuery).data ?? [];

  function save(typed: Values) {
    const values = { ...typed, project_id: typed.project_id || null };
    return registry
      ? changeRegistry(registry.id, { ...values, password: values.password || null })
      : addRegistry(values);
  }

  return (
    <FormDialog<Values>
      title={registry ? t("images.registries.editTitle", { address: registry.address }) : t("images.registries.add")}
      verb={registry ? t("ui.save") : t("images.registries.add")}
      width={520}
      form={form}
      initialValues={{ ...registry, project_id: registry?.project_id ?? "" }}
      action={save}
    >
      <Form.Item
        name="address"
        label={t("images.registries.address")}
        extra={t("images.registries.addressText")}
        rules={[{ required: true, whitespace: true }]}
      >
        <Input data-autofocus {...VERBATIM} />
      </Form.Item>
      <Form.Item name="username" label={t("images.registries.username")} rules={[{ required: true, whitespace: true }]}>
        <Input {...VERBATIM} />
      </Form.Item>
      <Form.Item name="password" label={t("images.registries.password")} rules={[{ required: !keepsPassword }]}>
        <Input.Password autoComplete="new-password" placeholder={keepsPassword ? t("images.registries.kept") : ""} />
      </Form.Item>
      <Form.Item name="project_id" label={t("images.registries.openTo")} extra={t("images.registries.openToText")}>
        <Select
          options={[
            { value: "", label: t("images.registries.everyone") },
            ...projects.map(({ id, name }) => ({ value: id, label: name })),
          ]}
        />
      </Form.Item>
    </FormDialog>
  );
}

function RegistryActions({ registry }: { registry: Registry }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const { id, address } = registry;
  const test = useMutation({
    mutationFn: () => testRegistry(id),
    onSuccess: ({ server_name }) => void message.success(t("images.registries.tested", { address, server_name })),
    onError: (error) => void message.error(error.message, 10),
  });
  const confirmDelete = () =>
    openDialog(
      <Confirm
        title={t("images.registries.deleteTitle", { address })}
        verb={t("ui.delete")}
        action={() => deleteRegistry(id)}
      >
        {t("images.registries.deleteCost")}
      </Confirm>,
    );
  return (
    <div className="actions">
      <Action {...IN_ROW} loading={test.isPending} onClick={() => test.mutate()}>
        {t("images.registries.test")}
      </Action>
      <Action {...IN_ROW} onClick={() => openDialog(<RegistryDialog registry={registry} />)}>
        {t("ui.edit")}
      </Action>
      <Action {...IN_ROW} danger onClick={confirmDelete}>
        {t("ui.delete")}
      </Action>
      <HistoryAction title={registry.address} about={registry.id} />
    </div>
  );
}

export function RegistriesTab() {
  const { t } = useTranslation();
  const columns: Column<Registry>[] = [
    {
      key: "address",
      title: t("images.registries.address"),
      width: "32%",
      card: "bare",
      cell: ({ address }) => <Clip className="row-name" text={address} />,
    },
    { key: "username", title: t("images.registries.username"), cell: ({ username }) => <Clip text={username} /> },
    {
      key: "password",
      title: t("images.registries.password"),
      cell: ({ has_password }) =>
        has_password ? (
          t("images.registries.stored")
        ) : (
          <span data-tone="warning">{t("images.registries.missing")}</span>
        ),
    },
    {
      key: "project",
      title: t("images.registries.openTo"),
      cell: ({ project_name }) => <Clip text={project_name ?? t("images.registries.everyone")} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 232,
      end: true,
      card: "bare",
      cell: (registry) => <RegistryActions registry={registry} />,
    },
  ];
  return (
    <Listing
      query={useQuery(registriesQuery)}
      icon={LockOutlined}
      emptyTitle={t("images.registries.empty")}
      intro={t("images.registries.intro")}
      add={<AddButton dialog={<RegistryDialog />}>{t("images.registries.add")}</AddButton>}
    >
      {(registries) => <Table label={t("images.registries.title")} rows={registries} rowKey={byId} columns={columns} />}
    </Listing>
  );
}
