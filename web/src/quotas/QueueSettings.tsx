import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

export function QueueSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="queue"
      title={t("quotas.title")}
      intro={t("quotas.intro")}
      load={() => body(api.GET("/api/v1/settings/queue"))}
      save={(values) => api.PATCH("/api/v1/settings/queue", { body: values })}
    >
      <Form.Item name="user_quota_gpus" label={t("quotas.default")} extra={t("quotas.defaultText")}>
        <NumberInput min={0} placeholder={t("quotas.none")} />
      </Form.Item>
      <Form.Item name="half_life_hours" label={t("quotas.halfLife")} extra={t("quotas.halfLifeText")}>
        <NumberInput min={0.01} />
      </Form.Item>
      <Form.Item name="grace_s" label={t("quotas.grace")} extra={t("quotas.graceText")}>
        <NumberInput min={1} max={3600} precision={0} />
      </Form.Item>
    </SettingsForm>
  );
}
