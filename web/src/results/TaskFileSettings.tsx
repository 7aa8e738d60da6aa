import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { Figures } from "../settings/Figures";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

const LIMITS = ["log_mb", "outputs_gb", "gb_per_user", "log_days", "output_days", "code_days"] as const;

export function TaskFileSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="task-files"
      title={t("results.title")}
      intro={t("results.intro")}
      load={() => body(api.GET("/api/v1/settings/task-files"))}
      save={(values) => api.PATCH("/api/v1/settings/task-files", { body: values })}
    >
      <Figures
        names={LIMITS}
        label={(name) => t(`results.${name}`)}
        hint={(name) => t(`results.explained.${name}`)}
        min={0}
      />
      <Form.Item name="task_days" label={t("results.task_days")} extra={t("results.explained.task_days")}>
        <NumberInput min={1} placeholder={t("results.forEver")} />
      </Form.Item>
    </SettingsForm>
  );
}
