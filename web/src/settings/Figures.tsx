import { Form, type InputNumberProps } from "antd";
import { NumberInput } from "../ui/NumberInput";

type Props<Name extends string> = Pick<InputNumberProps, "min" | "precision"> & {
  names: readonly Name[];
  label: (name: Name) => string;
  hint: (name: Name) => string;
};

/** A section's required numbers, two in a row. */
export function Figures<Name extends string>({ names, label, hint, ...bounds }: Props<Name>) {
  return (
    <div className="field-pair">
      {names.map((name) => (
        <Form.Item key={name} name={name as string} label={label(name)} extra={hint(name)} rules={[{ required: true }]}>
          <NumberInput {...bounds} />
        </Form.Item>
      ))}
    </div>
  );
}
