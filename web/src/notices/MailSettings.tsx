import { useQuery } from "@tanstack/react-query";
import { Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import { channelsQuery } from "../alerts/queries";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";

export function MailSettings() {
  const { t } = useTranslation();
  const channels = useQuery(channelsQuery).data?.filter(({ service }) => service === "E-Mail") ?? [];
  return (
    <SettingsForm
      name="mail"
      title={t("notices.mail.title")}
      intro={t("notices.mail.intro")}
      load={() => body(api.GET("/api/v1/settings/mail"))}
      save={({ channel }) => api.PATCH("/api/v1/settings/mail", { body: { channel: channel ?? null } })}
    >
      <Form.Item name="channel" label={t("notices.mail.channel")} extra={t("notices.mail.channelText")}>
        <Select
          allowClear
          placeholder={t("notices.mail.none")}
          options={channels.map(({ name }) => ({ value: name }))}
        />
      </Form.Item>
    </SettingsForm>
  );
}
