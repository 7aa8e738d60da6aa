import { UploadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert, Checkbox, Form, Input, Radio, Select } from "antd";
import { useTranslation } from "react-i18next";
import { PickButton } from "../files/PickButton";
import { readText } from "../files/picking";
import { projectsQuery } from "../projects/queries";
import { useSession } from "../session/useSession";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { BuildLog } from "./BuildLog";
import { shortName } from "./marks";
import { buildImage, type OwnImage, ownImagesQuery, saveContainer, shareImage, type Visibility } from "./queries";

const MAX_FILE_BYTES = 400_000;
const VISIBILITIES = ["private", "project", "everyone"] as const;

/** After the form has closed itself. */
const showLog = (image: OwnImage) => setTimeout(() => openDialog(<BuildLog image={image} />), 50);

function NameField() {
  const { t } = useTranslation();
  const { user } = useSession();
  const typed = Form.useWatch<string | undefined>("name")
    ?.trim()
    .replace(/:latest$/, "");
  const replaces = useQuery(ownImagesQuery).data?.some(
    (image) => image.usable && image.owner === user.username && shortName(image) === typed,
  );
  return (
    <Form.Item
      name="name"
      label={t("builds.name")}
      extra={replaces ? t("builds.replaces") : t("builds.nameHelp")}
      rules={[{ required: true, whitespace: true }]}
    >
      <Input data-autofocus maxLength={160} autoComplete="off" autoCapitalize="none" spellCheck={false} />
    </Form.Item>
  );
}

export function SaveImage({ id, name }: { id: string; name: string }) {
  const { t } = useTranslation();
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return (
    <FormDialog<{ name: string }>
      title={t("builds.saveTitle", { name })}
      verb={t("ui.save")}
      initialValues={{ name: words.join("-") }}
      action={(values) => saveContainer(id, values.name).then(showLog)}
    >
      <NameField />
      <Form.Item>{t("builds.leftOut")}</Form.Item>
      <Form.Item>
        <Alert type="warning" showIcon title={t("builds.keptIn")} />
      </Form.Item>
    </FormDialog>
  );
}

type Building = { name: string; dockerfile: string; use_cache: boolean };

export function BuildImage({ earlier }: { earlier?: Partial<Building> }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Building>();

  async function read(file?: File) {
    if (!file) return;
    if (file.size > MAX_FILE_BYTES) return form.setFields([{ name: "dockerfile", errors: [t("builds.tooLarge")] }]);
    form.setFields([{ name: "dockerfile", value: await readText(file), errors: [] }]);
  }
  return (
    <FormDialog<Building>
      title={t("builds.buildTitle")}
      verb={t("builds.build")}
      width={720}
      form={form}
      initialValues={{ use_cache: true, ...earlier }}
      action={(values) => buildImage(values).then(showLog)}
    >
      <NameField />
      <Form.Item
        name="dockerfile"
        label={t("builds.dockerfile")}
        extra={t("builds.dockerfileHelp")}
        rules={[{ required: true, whitespace: true }]}
      >
        <Input.TextArea className="mono" rows={11} wrap="off" spellCheck={false} placeholder={t("builds.example")} />
      </Form.Item>
      <Form.Item>
        <div className="inline">
          <PickButton
            multiple={false}
            icon={<UploadOutlined aria-hidden />}
            onPicked={({ files }) => read(files[0]?.file)}
          >
            {t("builds.upload")}
          </PickButton>
          <Form.Item name="use_cache" valuePropName="checked" noStyle>
            <Checkbox className="push">{t("builds.useCache")}</Checkbox>
          </Form.Item>
        </div>
      </Form.Item>
    </FormDialog>
  );
}

type Sharing = { visibility: Visibility; project_id?: string | null };

export function ShareImage({ image }: { image: OwnImage }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Sharing>();
  const projects = useQuery(projectsQuery).data ?? [];
  const visibility = Form.useWatch("visibility", form);
  return (
    <FormDialog<Sharing>
      title={t("builds.shareTitle", { name: shortName(image) })}
      verb={t("ui.save")}
      form={form}
      initialValues={{ visibility: image.visibility, project_id: image.project_id }}
      action={(values) => shareImage(image.id, values)}
    >
      <Form.Item name="visibility" label={t("builds.visibleTo")} extra={t("builds.shareCost")}>
        <Radio.Group
          options={VISIBILITIES.map((value) => ({
            value,
            label: t(`builds.visibility.${value}`),
            disabled: value === "project" && projects.length === 0,
          }))}
        />
      </Form.Item>
      {visibility === "project" && (
        <Form.Item name="project_id" label={t("builds.project")} rules={[{ required: true }]}>
          <Select options={projects.map(({ id, name }) => ({ value: id, label: name }))} />
        </Form.Item>
      )}
    </FormDialog>
  );
}
