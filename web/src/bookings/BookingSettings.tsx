import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { Figures } from "../settings/Figures";
import { SettingsForm } from "../settings/SettingsForm";

const FIGURES = [
  "notice_hours",
  "member_gpu_hours",
  "member_days_ahead",
  "member_fleet_percent",
  "warning_minutes",
  "lapse_minutes",
] as const;

export function BookingSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="bookings"
      title={t("bookings.settings.title")}
      intro={t("bookings.settings.intro")}
      load={() => body(api.GET("/api/v1/settings/bookings"))}
      save={(values) => api.PATCH("/api/v1/settings/bookings", { body: values })}
    >
      <Form.Item name="members_may_book" valuePropName="checked">
        <Checkbox>{t("bookings.settings.membersMay")}</Checkbox>
      </Form.Item>
      <Figures
        names={FIGURES}
        label={(name) => t(`bookings.settings.label.${name}`)}
        hint={(name) => t(`bookings.settings.hint.${name}`)}
        min={0}
      />
    </SettingsForm>
  );
}
