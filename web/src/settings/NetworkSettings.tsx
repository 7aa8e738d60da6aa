import { Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "./SettingsForm";

export function NetworkSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="network"
      title={t("settings.network.title")}
      intro={t("settings.network.intro")}
      load={() => body(api.GET("/api/v1/settings/network"))}
      save={(values) => api.PATCH("/api/v1/settings/network", { body: values })}
    >
      <Form.Item name="reachable" label={t("settings.network.reachable")} extra={t("settings.network.reachableText")}>
        <Select mode="tags" open={false} suffixIcon={null} tokenSeparators={[",", " ", "\n"]} />
      </Form.Item>
    </SettingsForm>
  );
}
