import { PlusOutlined } from "@ant-design/icons";
import { AutoComplete, Button, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { api, body, type Schemas } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { NumberInput } from "../ui/NumberInput";
import "./usage.css";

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
  const required = [{ required: true }];
  const price = <NumberInput min={0} placeholder={t("usage.prices.none")} style={{ width: 120 }} />;
  return (
    <SettingsForm name="prices" title={t("usage.prices.title")} intro={t("usage.prices.intro")} load={load} save={save}>
      <Form.Item name="currency" label={t("usage.prices.currency")} rules={required}>
        <AutoComplete options={CURRENCIES} showSearch={{ filterOption: true }} style={{ width: 120 }} />
      </Form.Item>
      <Form.Item name="gpu_hour" label={t("usage.prices.gpuHour")} extra={t("usage.prices.gpuHourText")}>
        {price}
      </Form.Item>
      <Form.Item label={t("usage.prices.byModel")} extra={t("usage.prices.byModelText")}>
        <Form.List name="models">
          {(fields, { add, remove }) => (
            <>
              {fields.map(({ key, name }) => (
                <div key={key} className="model-price">
                  <Form.Item name={[name, "model"]} rules={required}>
                    <Input aria-label={t("usage.prices.model")} placeholder={t("usage.prices.model")} />
                  </Form.Item>
                  <Form.Item name={[name, "price"]} rules={required}>
                    <NumberInput min={0} aria-label={t("usage.prices.price")} style={{ width: 120 }} />
                  </Form.Item>
                  <Button type="text" onClick={() => remove(name)}>
                    {t("ui.delete")}
                  </Button>
                </div>
              ))}
              <Button icon={<PlusOutlined aria-hidden />} onClick={() => add()}>
                {t("usage.prices.add")}
              </Button>
            </>
          )}
        </Form.List>
      </Form.Item>
      <Form.Item name="kwh" label={t("usage.prices.kwh")} extra={t("usage.prices.kwhText")}>
        {price}
      </Form.Item>
    </SettingsForm>
  );
}
