import { InputNumber, type InputNumberProps } from "antd";
import { locale } from "../i18n/language";

const separator = new Intl.NumberFormat(locale).formatToParts(0.5).find(({ type }) => type === "decimal")?.value;

/** Ant Design's own drops a decimal comma, and so takes 0,5 for 5. */
export const NumberInput = <Value extends number | string>(props: InputNumberProps<Value>) => (
  <InputNumber decimalSeparator={separator} {...props} />
);
