import { UploadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Form, Input, Upload } from "antd";
import { useTranslation } from "react-i18next";
import { quote } from "shlex";
import { CopyLine } from "../ui/CopyLine";
import { FormDialog } from "../ui/FormDialog";
import { VERBATIM } from "../ui/keyboard";
import { MoreFields } from "../ui/MoreFields";
import { Refusal } from "../ui/Refusal";
import { useDebounced } from "../ui/useDebounced";
import { Manifest } from "./Manifest";
import { addPool, changePool, type Pool, rightsQuery } from "./queries";
import { SettingsFields, settingsOf, type Typed, typedSettings } from "./SettingsFields";

type Values = Typed & { name: string; namespace: string; kubeconfig?: string };

const NAMESPACE = "gpuyard";
const FILLED = [{ required: true, whitespace: true }];
const LONGEST_FILE_BYTES = 512 * 1024; // more than the hub takes, so it refuses one that was cut

const SERVER = `"$(kubectl config view --minify -o jsonpath='{.clusters[0].cluster.server}')"`;

const kubeconfigLine = (namespace: string) =>
  `kubectl get secret gpuyard -n ${quote(namespace)} -o json | (umask 077; gpuyard manifest kubeconfig ${SERVER} >gpuyard.kubeconfig)`;

function KubeconfigField({ stored }: { stored?: boolean }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance<Values>();
  async function read(file: File) {
    form.setFields([{ name: "kubeconfig", value: await file.slice(0, LONGEST_FILE_BYTES).text(), errors: [] }]);
    return Upload.LIST_IGNORE;
  }
  const extra = (
    <div className="kubeconfig-extra">
      {t("pools.kubeconfigText")}
      <Upload showUploadList={false} beforeUpload={read}>
        <Button size="small" icon={<UploadOutlined aria-hidden />}>
          {t("pools.chooseFile")}
        </Button>
      </Upload>
    </div>
  );
  return (
    <Form.Item name="kubeconfig" label={t("pools.kubeconfig")} extra={extra} rules={stored ? [] : FILLED}>
      <Input.TextArea
        {...VERBATIM}
        className="mono"
        rows={stored ? 2 : 4}
        placeholder={stored ? t("pools.kept") : ""}
      />
    </Form.Item>
  );
}

function Preparing({ namespace }: { namespace: string }) {
  const { t } = useTranslation();
  const settled = useDebounced(namespace);
  const query = useQuery({ ...rightsQuery(settled), enabled: !!settled });
  return (
    <ol className="pool-steps">
      <li>
        <p>{t("pools.rightsStep")}</p>
        <Manifest fileName="gpuyard-pool.yaml" text={settled === namespace ? query.data?.manifest : undefined} />
        <Refusal error={query.error} />
      </li>
      <li>
        <p>
          {t("pools.kubeconfigStep")} <a href="/install.whl">{t("ssh.download")}</a>
        </p>
        <CopyLine small text={kubeconfigLine(namespace || NAMESPACE)} />
      </li>
    </ol>
  );
}

export function AddPool() {
  const { t } = useTranslation();
  const [form] = Form.useForm<Values>();
  const namespace = Form.useWatch("namespace", form) ?? NAMESPACE;
  const add = ({ name, namespace, kubeconfig = "", ...typed }: Values) =>
    addPool({ kind: "kubernetes", name, namespace: namespace.trim(), kubeconfig, settings: settingsOf(typed) });
  return (
    <FormDialog<Values>
      title={t("pools.add")}
      verb={t("pools.add")}
      width={640}
      form={form}
      initialValues={{ namespace: NAMESPACE }}
      action={add}
    >
      <div className="field-pair">
        <Form.Item name="name" label={t("pools.name")} extra={t("pools.nameText")} rules={FILLED}>
          <Input data-autofocus {...VERBATIM} />
        </Form.Item>
        <Form.Item name="namespace" label={t("pools.namespace")} extra={t("pools.namespaceText")} rules={FILLED}>
          <Input {...VERBATIM} />
        </Form.Item>
      </div>
      <Preparing namespace={namespace.trim()} />
      <KubeconfigField />
      <MoreFields>
        <SettingsFields />
      </MoreFields>
    </FormDialog>
  );
}

export function EditPool({ pool: { id, name, namespace, settings } }: { pool: Pool }) {
  const { t } = useTranslation();
  const change = ({ name, kubeconfig, ...typed }: Values) =>
    changePool(id, { name, kubeconfig: kubeconfig?.trim() ? kubeconfig : undefined, settings: settingsOf(typed) });
  return (
    <FormDialog<Values>
      title={t("servers.edit.title", { name })}
      verb={t("ui.save")}
      width={640}
      initialValues={{ ...(settings && typedSettings(settings)), name }}
      action={change}
    >
      <Form.Item name="name" label={t("pools.name")} rules={FILLED}>
        <Input data-autofocus {...VERBATIM} />
      </Form.Item>
      <KubeconfigField stored />
      <SettingsFields />
      <MoreFields label={t("pools.rightsAgain")}>
        <Preparing namespace={namespace ?? ""} />
      </MoreFields>
    </FormDialog>
  );
}
