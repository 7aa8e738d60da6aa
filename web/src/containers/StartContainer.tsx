import { useQuery } from "@tanstack/react-query";
import { Checkbox, Collapse, Form, Input, InputNumber, Select } from "antd";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { type HomeChoice, HomeFields } from "../homes/HomeFields";
import { offerMove } from "../homes/MoveHomeOffer";
import { ImageSelect } from "../images/ImageSelect";
import { projectsQuery } from "../projects/queries";
import { FormDialog } from "../ui/FormDialog";
import { createContainer } from "./queries";
import { requestOf, type Size, SizeFields, sizeOf } from "./SizeFields";
import { parseCommand, parseEnvironment, parsesWith } from "./typed";

type Values = Size &
  HomeChoice & {
    image: string;
    name?: string;
    project_id?: string;
    command?: string;
    env?: string;
    cpus?: number;
    memory_gb?: number;
    wait: boolean;
  };

type Template = { id: string; name: string; image: string; gpus: number; gpu_share?: number | null };
type Props = { template?: Template; image?: string; model?: string; mig_profile?: string; wait?: boolean };

function CommandField() {
  const { t } = useTranslation();
  return (
    <Form.Item
      name="command"
      label={t("containers.field.command")}
      extra={t("containers.form.commandHint")}
      rules={[parsesWith(parseCommand)]}
    >
      <Input.TextArea className="mono" autoSize={{ maxRows: 6 }} spellCheck={false} autoCapitalize="none" />
    </Form.Item>
  );
}

function MoreFields() {
  const { t } = useTranslation();
  const fair = { placeholder: t("containers.fairPart"), style: { width: "100%" } };
  return (
    <>
      <HomeFields />
      <Form.Item
        name="env"
        label={t("containers.field.environment")}
        extra={t("containers.form.environmentHint")}
        rules={[parsesWith(parseEnvironment)]}
      >
        <Input.TextArea
          className="mono"
          autoSize={{ minRows: 2, maxRows: 6 }}
          spellCheck={false}
          autoCapitalize="none"
        />
      </Form.Item>
      <div className="field-pair">
        <Form.Item name="cpus" label={t("containers.field.cpus")}>
          <InputNumber min={0.01} {...fair} />
        </Form.Item>
        <Form.Item name="memory_gb" label={t("containers.form.memoryGb")}>
          <InputNumber min={0.01} {...fair} />
        </Form.Item>
      </div>
    </>
  );
}

export function StartContainer({ template, image = template?.image, wait = false, ...preset }: Props) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const projects = useQuery(projectsQuery).data ?? [];

  async function start({
    image,
    server_id,
    name,
    command,
    env,
    project_id,
    cpus,
    memory_gb,
    wait,
    home,
    root,
    ...size
  }: Values) {
    const { id } = await createContainer({
      ...requestOf({ ...size, server_id }),
      template_id: template?.id,
      image: image.trim(),
      server_id: server_id || undefined,
      project_id: project_id || undefined,
      name: name?.trim() || undefined,
      command: parseCommand(command),
      env: parseEnvironment(env),
      cpus,
      home,
      root,
      memory_mib: memory_gb && Math.round(memory_gb * 1024),
      wait,
    });
    navigate(`/containers/${id}${template ? "?open=1" : ""}`);
  }

  return (
    <FormDialog<Values>
      title={template ? t("containers.startTitle", { name: template.name }) : t("containers.form.title")}
      verb={t("containers.start")}
      width={580}
      initialValues={{ ...sizeOf({ ...template, ...preset }), image, wait, project_id: "", home: true }}
      action={start}
      remedy={offerMove()}
    >
      <Form.Item name="image" label={t("containers.field.image")} rules={[{ required: true, whitespace: true }]}>
        <ImageSelect autoFocus />
      </Form.Item>
      <SizeFields />
      <div className="field-pair">
        <Form.Item name="name" label={t("containers.field.name")}>
          <Input placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
        {projects.length > 0 && (
          <Form.Item name="project_id" label={t("projects.field")}>
            <Select
              options={[
                { value: "", label: t("projects.none") },
                ...projects.map(({ id, name }) => ({ value: id, label: name })),
              ]}
            />
          </Form.Item>
        )}
      </div>
      {!template && <CommandField />}
      <Collapse
        ghost
        className="more-fields"
        items={[{ key: "more", label: t("containers.form.more"), children: <MoreFields /> }]}
      />
      <Form.Item name="wait" valuePropName="checked">
        <Checkbox>{t("containers.form.wait")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}
