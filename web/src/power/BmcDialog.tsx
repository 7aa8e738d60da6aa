import { useMutation } from "@tanstack/react-query";
import { Alert, Button, Form, Input, Radio, Select } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { VERBATIM } from "../ui/keyboard";
import { NumberInput } from "../ui/NumberInput";
import { Refusal } from "../ui/Refusal";
import { type BmcChange, type Server, type Setup, setBmc, testBmc } from "./queries";

const PROTOCOLS = ["redfish", "ipmi"] as const;
const DEFAULT_PORTS = { redfish: "443", ipmi: "623" };

export function BmcDialog({ server, stored }: { server: Server; stored: Setup["bmc"] }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<BmcChange>();
  const typed: Partial<BmcChange> = Form.useWatch([], form) ?? {};
  const [systems, setSystems] = useState(stored?.system ? [stored.system] : []);
  const [certificate, setCertificate] = useState<string | null>(null);
  const keepsPassword = (["protocol", "host", "port"] as const).every((key) => stored && typed[key] === stored[key]);

  function change(certificate_sha256 = certificate): BmcChange {
    const values = form.getFieldsValue();
    return { ...values, password: values.password || undefined, certificate_sha256 };
  }
  const save = useMutation({ mutationFn: () => setBmc(server.id, change()), onSuccess: closeDialog });
  const test = useMutation({
    mutationFn: (trusted?: string | null) => testBmc(server.id, change(trusted)),
    onMutate: () => save.reset(),
    onSuccess(result) {
      if (result.systems.length > 0) setSystems(result.systems);
      // What is saved is then the certificate that was tested, and not whichever is shown next.
      if (result.code !== "bmc-certificate-changed") setCertificate(result.certificate_sha256);
    },
  });
  function onValuesChange(changed: Partial<BmcChange>) {
    test.reset();
    if (!("protocol" in changed || "host" in changed || "port" in changed)) return;
    setCertificate(null);
    setSystems([]);
    form.setFieldValue("system", undefined);
    if (changed.protocol) form.setFieldValue("port", null);
  }
  const result = test.data;
  return (
    <Dialog title={t("power.bmc.title", { name: server.name })} width={520}>
      <Form<BmcChange>
        name="bmc"
        form={form}
        layout="vertical"
        initialValues={stored ?? { protocol: "redfish" }}
        onValuesChange={onValuesChange}
        onFinish={() => save.isPending || save.mutate()}
      >
        <Form.Item name="protocol" label={t("power.bmc.protocol")}>
          <Radio.Group options={PROTOCOLS.map((value) => ({ value, label: t(`power.method.${value}`) }))} />
        </Form.Item>
        <div className="power-address">
          <Form.Item name="host" label={t("power.address")} rules={[{ required: true, whitespace: true }]}>
            <Input data-autofocus {...VERBATIM} />
          </Form.Item>
          <Form.Item name="port" label={t("power.port")}>
            <NumberInput controls={false} placeholder={DEFAULT_PORTS[typed.protocol ?? "redfish"]} />
          </Form.Item>
        </div>
        <div className="field-pair">
          <Form.Item name="username" label={t("session.username")} rules={[{ required: true, whitespace: true }]}>
            <Input {...VERBATIM} />
          </Form.Item>
          <Form.Item name="password" label={t("session.password")} rules={[{ required: !keepsPassword }]}>
            <Input.Password autoComplete="new-password" placeholder={keepsPassword ? t("power.bmc.kept") : undefined} />
          </Form.Item>
        </div>
        {systems.length > 0 && (
          <Form.Item name="system" label={t("power.bmc.system")} rules={[{ required: true }]}>
            <Select options={systems.map((value) => ({ value }))} />
          </Form.Item>
        )}
        <div className="stack">
          {result && (
            <Alert
              showIcon
              type={result.ok ? "success" : result.systems.length > 0 ? "info" : "error"}
              title={translated(result.detail)}
            />
          )}
          {result?.code === "bmc-certificate-changed" && (
            <Button danger onClick={() => test.mutate(result.certificate_sha256)}>
              {t("power.bmc.trust")}
            </Button>
          )}
          <Refusal error={save.error ?? test.error} />
          <div className="inline">
            <Button
              loading={test.isPending}
              onClick={() =>
                form.validateFields().then(
                  () => test.mutate(undefined),
                  () => undefined,
                )
              }
            >
              {t("power.bmc.test")}
            </Button>
            <DialogButtons>
              <Button onClick={closeDialog}>{t("ui.cancel")}</Button>
              <Button type="primary" htmlType="submit" loading={save.isPending}>
                {t("ui.save")}
              </Button>
            </DialogButtons>
          </div>
        </div>
      </Form>
    </Dialog>
  );
}
