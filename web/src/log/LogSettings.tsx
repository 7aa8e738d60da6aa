import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

export function LogSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="log"
      title={t("log.settings.title")}
      intro={t("log.settings.intro")}
      load={() => body(api.GET("/api/v1/settings/log"))}
      save={(values) => api.PATCH("/api/v1/settings/log", { body: values })}
    >
      {(["entry_days", "usage_days"] as const).map((name) => (
        <Form.Item key={name} name={name} label={t(`log.settings.${name}`)} extra={t(`log.settings.${name}Text`)}>
          <NumberInput min={1} precision={0} placeholder={t("log.settings.forEver")} />
        </Form.Item>
      ))}
    </SettingsForm>
  );
}
