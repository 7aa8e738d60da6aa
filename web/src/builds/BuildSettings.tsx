import { Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

const LIMITS = ["images_per_user", "gb_per_user", "cpus", "memory_mib", "time_limit_minutes"] as const;

export function BuildSettings() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="builds"
      title={t("builds.tab")}
      intro={t("builds.settings.intro")}
      load={() => body(api.GET("/api/v1/settings/builds"))}
      save={(values) => api.PATCH("/api/v1/settings/builds", { body: values })}
    >
      <div className="field-pair">
        {LIMITS.map((name) => (
          <Form.Item key={name} name={name} label={t(`builds.settings.${name}`)} rules={[{ required: true }]}>
            <NumberInput min={0} />
          </Form.Item>
        ))}
      </div>
      <Form.Item name="repository" label={t("builds.settings.repository")} extra={t("builds.settings.repositoryHelp")}>
        <Input maxLength={200} spellCheck={false} placeholder={t("builds.settings.repositoryExample")} />
      </Form.Item>
    </SettingsForm>
  );
}
