import { Checkbox, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { join } from "shlex";
import { CommandField, EnvironmentField } from "../containers/fields";
import { parseEnvironment } from "../containers/typed";
import { FormDialog } from "../ui/FormDialog";
import { MoreFields } from "../ui/MoreFields";
import { NumberInput } from "../ui/NumberInput";
import { addTemplate, replaceTemplate, type Template } from "./queries";

type Values = Pick<Template, "name" | "description" | "image" | "skip_entrypoint" | "port" | "keep_prefix"> & {
  command: string;
  env: string;
  /** Below 1, it is part of one GPU. */
  gpus: number;
  jupyter: boolean;
};

function typedCommand(words: string[]) {
  const line = words[2] ?? "";
  const isShellLine = words.length === 3 && words[0] === "sh" && words[1] === "-c" && /[|&;<>$]/.test(line);
  return isShellLine ? line : join(words);
}

const typed = ({ command, env, gpus, gpu_share, kind, id: _id, ...rest }: Template): Values => ({
  ...rest,
  command: typedCommand(command ?? []),
  env: Object.entries(env)
    .map((pair) => pair.join("="))
    .join("\n"),
  gpus: gpu_share ?? gpus,
  jupyter: kind === "jupyter",
});

export function TemplateDialog({ template }: { template?: Template }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Values>();
  const hasApp = !!Form.useWatch("port", form);
  const before = template && typed(template);

  function save({ command, env, gpus, jupyter, ...rest }: Values) {
    const isShare = gpus > 0 && gpus < 1;
    const values = {
      ...rest,
      // Not every list of words, and not every value, comes back whole from a text field.
      command: command === before?.command ? template?.command : command,
      env: env === before?.env ? template?.env : parseEnvironment(env),
      gpus: isShare ? 1 : gpus,
      gpu_share: isShare ? gpus : null,
      kind: jupyter && hasApp ? ("jupyter" as const) : null,
    };
    return template ? replaceTemplate(template.id, values) : addTemplate(values);
  }

  return (
    <FormDialog<Values>
      title={template ? t("templates.editTitle", { name: template.name }) : t("templates.add")}
      verb={template ? t("ui.save") : t("templates.add")}
      form={form}
      width={640}
      initialValues={before ?? { gpus: 1, command: "", env: "" }}
      action={save}
    >
      <div className="field-pair">
        <Form.Item name="name" label={t("containers.field.name")} rules={[{ required: true, whitespace: true }]}>
          <Input data-autofocus autoComplete="off" />
        </Form.Item>
        <Form.Item name="description" label={t("templates.description")}>
          <Input placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
      </div>
      <Form.Item name="image" label={t("containers.field.image")} rules={[{ required: true, whitespace: true }]}>
        <Input autoComplete="off" spellCheck={false} />
      </Form.Item>
      <CommandField hint={t("templates.commandHint")} />
      <div className="field-pair">
        <Form.Item
          name="gpus"
          label={t("containers.field.gpus")}
          extra={t("templates.gpusHint")}
          rules={[{ required: true }]}
        >
          <NumberInput min={0} />
        </Form.Item>
        <Form.Item name="port" label={t("ports.port")} extra={t("templates.portHint")}>
          <NumberInput min={1} max={65535} precision={0} controls={false} />
        </Form.Item>
      </div>
      <MoreFields>
        <EnvironmentField hint={t("templates.environmentHint")} />
        <div className="template-choices">
          <Form.Item name="skip_entrypoint" valuePropName="checked" noStyle>
            <Checkbox>{t("templates.skipEntrypoint")}</Checkbox>
          </Form.Item>
          <Form.Item name="keep_prefix" valuePropName="checked" noStyle>
            <Checkbox disabled={!hasApp}>{t("ports.keepPrefix")}</Checkbox>
          </Form.Item>
          <Form.Item name="jupyter" valuePropName="checked" noStyle>
            <Checkbox disabled={!hasApp}>{t("templates.jupyter")}</Checkbox>
          </Form.Item>
        </div>
      </MoreFields>
    </FormDialog>
  );
}
