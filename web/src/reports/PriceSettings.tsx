import { PlusOutlined } from "@ant-design/icons";
import { AutoComplete, Button, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { api, body, type Schemas } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";
import "./reports.css";

type Prices = Schemas["Prices-Output"];
type Values = Omit<Prices, "gpu_hour_by_model"> & { models: { model: string; price: number }[] };

const CURRENCIES = Intl.supportedValuesOf("currency").map((value) => ({ value }));

async function load(): Promise<Values> {
  const { gpu_hour_by_model, ...rest } = await body(api.GET("/api/v1/settings/prices"));
  return { ...rest, models: Object.entries(gpu_hour_by_model).map(([model, price]) => ({ model, price })) };
}

function save({ models, ...rest }: Values) {
  const gpu_hour_by_model = Object.fromEntries(models.map(({ model, price }) => [model, price]));
  return api.PATCH("/api/v1/settings/prices", { body: { ...rest, gpu_hour_by_model } });
}

export function PriceSettings() {
  const { t } = useTranslation();
  const required = [{ required: true, message: t("ui.required") }];
  const price = <NumberInput min={0} placeholder={t("reports.prices.none")} style={{ width: 120 }} />;
  return (
    <SettingsForm
      name="prices"
      title={t("reports.prices.title")}
      intro={t("reports.prices.intro")}
      load={load}
      save={save}
    >
      <Form.Item name="currency" label={t("reports.prices.currency")} rules={required}>
        <AutoComplete options={CURRENCIES} showSearch={{ filterOption: true }} style={{ width: 120 }} />
      </Form.Item>
      <Form.Item name="gpu_hour" label={t("reports.prices.gpuHour")} extra={t("reports.prices.gpuHourText")}>
        {price}
      </Form.Item>
      <Form.Item label={t("reports.prices.byModel")} extra={t("reports.prices.byModelText")}>
        <Form.List name="models">
          {(fields, { add, remove }) => (
            <>
              {fields.map(({ key, name }) => (
                <div key={key} className="model-price">
                  <Form.Item name={[name, "model"]} rules={required}>
                    <Input aria-label={t("reports.prices.model")} placeholder={t("reports.prices.model")} />
                  </Form.Item>
                  <Form.Item name={[name, "price"]} rules={required}>
                    <NumberInput min={0} aria-label={t("reports.prices.price")} style={{ width: 120 }} />
                  </Form.Item>
                  <Button type="text" onClick={() => remove(name)}>
                    {t("ui.delete")}
                  </Button>
                </div>
              ))}
              <Button icon={<PlusOutlined aria-hidden />} onClick={() => add()}>
                {t("reports.prices.add")}
              </Button>
            </>
          )}
        </Form.List>
      </Form.Item>
      <Form.Item name="kwh" label={t("reports.prices.kwh")} extra={t("reports.prices.kwhText")}>
        {price}
      </Form.Item>
    </SettingsForm>
  );
}
