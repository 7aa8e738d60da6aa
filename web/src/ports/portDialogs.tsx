import { useQuery } from "@tanstack/react-query";
import { Alert, Checkbox, Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { projectsQuery } from "../projects/queries";
import { CopyLine } from "../ui/CopyLine";
import { FormDialog } from "../ui/FormDialog";
import { MoreFields } from "../ui/MoreFields";
import { NumberInput } from "../ui/NumberInput";
import { changePort, type Port } from "./queries";

export function PortDialog({ container: { id }, port }: { container: Container; port?: Port }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Pick<Port, "port" | "keep_prefix">>();
  const path = `/c/${id}/${Form.useWatch("port", form) ?? "…"}/`;
  const prefixField = (
    <Form.Item name="keep_prefix" valuePropName="checked" extra={t("ports.keepPrefixHint", { path })}>
      <Checkbox>{t("ports.keepPrefix")}</Checkbox>
    </Form.Item>
  );
  return (
    <FormDialog
      title={port ? t("ports.editTitle", { port: port.port }) : t("ports.add")}
      verb={port ? t("ui.save") : t("ports.add")}
      form={form}
      initialValues={{ port: port?.port, keep_prefix: port?.keep_prefix ?? false }}
      action={({ port, keep_prefix }) => changePort(id, port, { keep_prefix })}
    >
      <Form.Item name="port" label={t("ports.port")} extra={t("ports.portHint")} rules={[{ required: true }]}>
        <NumberInput data-autofocus disabled={!!port} min={1} max={65535} precision={0} controls={false} />
      </Form.Item>
      {port ? prefixField : <MoreFields>{prefixField}</MoreFields>}
    </FormDialog>
  );
}

export function ShareDialog({ container: { id, name, owner }, port }: { container: Container; port: Port }) {
  const { t } = useTranslation();
  const { data: own = [] } = useQuery(projectsQuery);
  const projects = new Map([...own, ...port.projects].map(({ id, name }) => [id, name]));
  return (
    <FormDialog<{ users: string[]; project_ids: string[] }>
      title={t("ports.shareTitle", { name, port: port.port })}
      verb={t("ui.save")}
      width={560}
      initialValues={{ users: port.users, project_ids: port.projects.map(({ id }) => id) }}
      action={(values) => changePort(id, port.port, values)}
    >
      <Form.Item>
        <Alert type="warning" showIcon title={t("ports.shareWarning", { owner })} />
      </Form.Item>
      <Form.Item name="users" label={t("ports.users")} extra={t("ports.usersHint")}>
        <Select autoFocus mode="tags" tokenSeparators={[",", " ", "\n"]} open={false} suffixIcon={null} />
      </Form.Item>
      {projects.size > 0 && (
        <Form.Item name="project_ids" label={t("ports.projects")}>
          <Select
            mode="multiple"
            showSearch={{ optionFilterProp: "label" }}
            options={[...projects].map(([value, label]) => ({ value, label }))}
          />
        </Form.Item>
      )}
      <Form.Item label={t("ports.link")} extra={t("ports.linkHint")}>
        <CopyLine small text={port.link} />
      </Form.Item>
    </FormDialog>
  );
}
