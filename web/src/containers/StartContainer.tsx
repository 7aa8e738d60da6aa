import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { type HomeChoice, HomeFields } from "../homes/HomeFields";
import { offerMove } from "../homes/MoveHomeOffer";
import { ImageSelect } from "../images/ImageSelect";
import { StartPreview } from "../queue/StartPreview";
import { FormDialog } from "../ui/FormDialog";
import { MoreFields } from "../ui/MoreFields";
import { CommandField, EnvironmentField, NameField, ProjectField } from "./fields";
import { HostFields, type Limits, limitsOf, TimeLimitField } from "./limits";
import { createContainer } from "./queries";
import { PlaceFields, requestOf, type Size, SizeFields, sizeOf } from "./SizeFields";
import { parseEnvironment } from "./typed";

type Values = Size &
  Limits &
  HomeChoice & { image?: string; name?: string; project_id?: string; command?: string; env?: string; wait: boolean };

type Template = { id: string; name: string; image: string; gpus: number; gpu_share?: number | null };
type Props = {
  template?: Template;
  gpus?: number;
  image?: string;
  model?: string;
  mig_profile?: string;
  wait?: boolean;
};

export function StartContainer({ template, image = template?.image, wait = false, ...preset }: Props) {
  const { t } = useTranslation();
  const navigate = useNavigate();

  const draftOf = (values: Values) => ({
    ...requestOf(values),
    ...limitsOf(values),
    template_id: template?.id,
    image: values.image?.trim() || undefined,
    server_id: values.server_id || undefined,
    pool_id: values.pool_id || undefined,
    project_id: values.project_id || undefined,
    home: values.home,
  });

  async function start(values: Values) {
    const { id } = await createContainer({
      ...draftOf(values),
      name: values.name?.trim() || undefined,
      unique_name: true,
      command: values.command,
      env: parseEnvironment(values.env),
      root: values.root,
      wait: values.wait,
    });
    navigate(`/containers/${id}${template ? "?open=1" : ""}`);
  }

  const imageField = (
    <Form.Item name="image" label={t("containers.field.image")} rules={[{ required: true, whitespace: true }]}>
      <ImageSelect autoFocus={!template} />
    </Form.Item>
  );
  return (
    <FormDialog<Values>
      title={template ? t("containers.startTitle", { name: template.name }) : t("containers.form.title")}
      verb={t("containers.start")}
      width={580}
      initialValues={{ ...sizeOf({ ...template, ...preset }), image, wait, project_id: "", home: true }}
      action={start}
      remedy={offerMove()}
    >
      {!template && imageField}
      <SizeFields />
      <div className="field-pair">
        <NameField focused={!!template} />
        <TimeLimitField />
      </div>

      {!template && <CommandField />}
      <MoreFields>
        {template && imageField}
        <PlaceFields />
        <ProjectField />
        <HomeFields />
        <EnvironmentField />
        <HostFields />
      </MoreFields>
      <StartPreview kind="container" draftOf={draftOf} />
      <Form.Item name="wait" valuePropName="checked">
        <Checkbox>{t("containers.form.wait")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}
