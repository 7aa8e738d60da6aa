import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

function Count({ name, label, min = 1 }: { name: string; label: string; min?: number }) {
  return (
    <Form.Item name={name} label={label} rules={[{ required: true }]}>
      <NumberInput min={min} precision={0} />
    </Form.Item>
  );
}

export function IdleSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="idle"
      title={t("load.reclaim.title")}
      intro={t("load.reclaim.intro")}
      load={() => body(api.GET("/api/v1/settings/idle"))}
      save={(values) => api.PATCH("/api/v1/settings/idle", { body: values })}
    >
      <Form.Item name="reclaim" valuePropName="checked">
        <Checkbox>{t("load.reclaim.on")}</Checkbox>
      </Form.Item>
      <div className="field-pair">
        <Count name="after_minutes" label={t("load.reclaim.after")} />
        <Count name="warning_minutes" label={t("load.reclaim.warning")} />
      </div>
      <Count name="keep_hours" label={t("load.reclaim.keep")} />
    </SettingsForm>
  );
}

export function ShareSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="shares"
      title={t("load.shares.title")}
      intro={t("load.shares.intro")}
      load={() => body(api.GET("/api/v1/settings/shares"))}
      save={(values) => api.PATCH("/api/v1/settings/shares", { body: values })}
    >
      <Form.Item name="end_process" valuePropName="checked">
        <Checkbox>{t("load.shares.end")}</Checkbox>
      </Form.Item>
      <Count name="grace_s" min={0} label={t("load.shares.grace")} />
    </SettingsForm>
  );
}
