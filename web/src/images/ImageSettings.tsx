import { Checkbox, Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";

export function AllowedImages() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="images"
      title={t("images.allowed.title")}
      intro={t("images.allowed.intro")}
      load={() => body(api.GET("/api/v1/settings/images"))}
      save={(values) => api.PATCH("/api/v1/settings/images", { body: values })}
    >
      <Form.Item name="allowed" label={t("images.allowed.label")} extra={t("images.allowed.text")}>
        <Select
          mode="tags"
          open={false}
          suffixIcon={null}
          tokenSeparators={[",", " ", "\n"]}
          placeholder={t("images.allowed.any")}
        />
      </Form.Item>
    </SettingsForm>
  );
}

const RANGES = { unused_days: [1, 3650], hour: [0, 23], from_percent: [2, 99], until_percent: [1, 98] } as const;

function Rule({ name, numbers }: { name: "by_schedule" | "by_pressure"; numbers: (keyof typeof RANGES)[] }) {
  const { t } = useTranslation();
  const on = Form.useWatch(name);
  return (
    <>
      <Form.Item name={name} valuePropName="checked" style={{ marginBottom: 8 }}>
        <Checkbox>{t(`images.cleanup.field.${name}`)}</Checkbox>
      </Form.Item>
      <div className="field-pair">
        {numbers.map((each) => (
          <Form.Item key={each} name={each} label={t(`images.cleanup.field.${each}`)} rules={[{ required: true }]}>
            <NumberInput disabled={!on} min={RANGES[each][0]} max={RANGES[each][1]} precision={0} />
          </Form.Item>
        ))}
      </div>
    </>
  );
}

export function ImageCleanup() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="image-cleanup"
      title={t("images.cleanup.title")}
      intro={t("images.cleanup.intro")}
      load={() => body(api.GET("/api/v1/settings/image-cleanup"))}
      save={(values) => api.PATCH("/api/v1/settings/image-cleanup", { body: values })}
    >
      <Rule name="by_schedule" numbers={["unused_days", "hour"]} />
      <Rule name="by_pressure" numbers={["from_percent", "until_percent"]} />
    </SettingsForm>
  );
}
