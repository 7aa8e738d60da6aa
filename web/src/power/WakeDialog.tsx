import { Button, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { FormDialog } from "../ui/FormDialog";
import { NumberInput } from "../ui/NumberInput";
import { type Server, type Setup, setWake, type WakeChange } from "./queries";

const REQUIRED = [{ required: true, whitespace: true }];

export function WakeDialog({ server, setup }: { server: Server; setup: Setup }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<WakeChange>();
  return (
    <FormDialog<WakeChange>
      title={t("power.wake.title", { name: server.name })}
      verb={t("ui.save")}
      width={520}
      form={form}
      initialValues={setup.wake_on_lan ?? { port: 9 }}
      action={(values) => setWake(server.id, values)}
    >
      {setup.wake_suggestions.length > 0 && (
        <Form.Item label={t("power.wake.suggestions")}>
          <div className="inline">
            {setup.wake_suggestions.map(({ interface: name, mac_address, address }) => (
              <Button key={name + address} size="small" onClick={() => form.setFieldsValue({ mac_address, address })}>
                {name} <code className="quiet">{address}</code>
              </Button>
            ))}
          </div>
        </Form.Item>
      )}
      <Form.Item name="mac_address" label={t("power.wake.mac")} rules={REQUIRED}>
        <Input data-autofocus autoComplete="off" spellCheck={false} />
      </Form.Item>
      <div className="power-address">
        <Form.Item name="address" label={t("power.wake.address")} extra={t("power.wake.addressText")} rules={REQUIRED}>
          <Input autoComplete="off" inputMode="decimal" />
        </Form.Item>
        <Form.Item name="port" label={t("power.port")} rules={[{ required: true }]}>
          <NumberInput controls={false} />
        </Form.Item>
      </div>
    </FormDialog>
  );
}
