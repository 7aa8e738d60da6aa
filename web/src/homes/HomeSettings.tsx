import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

export function HomeSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="homes"
      title={t("homes.settings.title")}
      intro={t("homes.settings.intro")}
      load={() => body(api.GET("/api/v1/settings/homes"))}
      save={(values) => api.PATCH("/api/v1/settings/homes", { body: values })}
    >
      <Form.Item name="quota_gib" label={t("homes.quotaGib")} extra={t("homes.settings.quotaText")}>
        <NumberInput min={0} />
      </Form.Item>
      <Form.Item name="small_home_mib" label={t("homes.settings.small")} extra={t("homes.settings.smallText")}>
        <NumberInput min={0} precision={0} />
      </Form.Item>
    </SettingsForm>
  );
}
