import { useQuery } from "@tanstack/react-query";
import { Form, Input, Select } from "antd";
import { useTranslation } from "react-i18next";
import { projectsQuery } from "../projects/queries";
import { parseEnvironment, parsesWith } from "./typed";

const AS_CODE = { className: "mono", spellCheck: false, autoCapitalize: "none" };

export function CommandField({ hint }: { hint?: string }) {
  const { t } = useTranslation();
  return (
    <Form.Item name="command" label={t("containers.field.command")} extra={hint ?? t("containers.form.commandHint")}>
      <Input.TextArea {...AS_CODE} autoSize={{ maxRows: 6 }} />
    </Form.Item>
  );
}

export function EnvironmentField({ hint }: { hint?: string }) {
  const { t } = useTranslation();
  return (
    <Form.Item
      name="env"
      label={t("containers.field.environment")}
      extra={hint ?? t("containers.form.environmentHint")}
      rules={[parsesWith(parseEnvironment)]}
    >
      <Input.TextArea {...AS_CODE} autoSize={{ minRows: 2, maxRows: 6 }} />
    </Form.Item>
  );
}

export function NameField({ focused }: { focused?: boolean }) {
  const { t } = useTranslation();
  return (
    <Form.Item name="name" label={t("containers.field.name")}>
      <Input data-autofocus={focused || undefined} placeholder={t("ui.optional")} autoComplete="off" />
    </Form.Item>
  );
}

/** Only for those who are in a project. */
export function ProjectField() {
  const { t } = useTranslation();
  const projects = useQuery(projectsQuery).data ?? [];
  if (projects.length === 0) return null;
  return (
    <Form.Item name="project_id" label={t("projects.field")}>
      <Select
        options={[
          { value: "", label: t("projects.none") },
          ...projects.map(({ id, name }) => ({ value: id, label: name })),
        ]}
      />
    </Form.Item>
  );
}
