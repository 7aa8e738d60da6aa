import { Form, type FormInstance, Input, Segmented } from "antd";
import { useEffect, useRef } from "react";
import { useTranslation } from "react-i18next";
import { parsesWith } from "../containers/typed";
import { NumberInput } from "../ui/NumberInput";
import { parseSweep, placeholdersIn, type Shape } from "./parameters";

export type SweepChoice = { shape: Shape; parameters?: string; max_running?: number | null };

const EXAMPLES = { grid: "lr = 0.1, 0.01\nseed = 1, 2, 3", list: "lr=0.1 model=small\nlr=0.01 model=large" };

function sweepSoFar(shape: Shape, typed?: string) {
  try {
    return parseSweep(shape, typed);
  } catch {
    return undefined; // the field's rule says why
  }
}

/** Whether the command has a {NAME}. It then becomes a grid with a line for each, until the user types there. */
export function useSweepOfCommand(form: FormInstance, otherwise: Shape, scheduled: boolean) {
  const command: string | undefined = Form.useWatch("command", form);
  const lines = placeholdersIn(scheduled ? "" : command)
    .map((name) => `${name} = `)
    .join("\n");
  const offered = useRef("");
  useEffect(() => {
    if (lines === offered.current || (form.getFieldValue("parameters") ?? "") !== offered.current) return;
    if (!lines || !offered.current) form.setFieldValue("shape", lines ? "grid" : otherwise);
    form.setFieldValue("parameters", lines);
    offered.current = lines;
  }, [form, lines, otherwise]);
  return !!lines;
}

export function SweepFields() {
  const { t } = useTranslation();
  const form = Form.useFormInstance<SweepChoice & { command?: string }>();
  const shape = Form.useWatch("shape", form);
  const sweep = sweepSoFar(shape, Form.useWatch("parameters", form));
  const command = Form.useWatch("command", form) ?? "";
  const unused = sweep?.names
    .map((name) => `{${name}}`)
    .filter((placeholder) => !command.includes(placeholder))
    .join(" ");
  const count = sweep && (
    <>
      <b>{t("tasks.form.tasks", { count: sweep.count })}</b> {unused && t("tasks.form.placeholders", { names: unused })}
    </>
  );
  return (
    <>
      <div className="field-pair">
        <Form.Item name="shape" label={t("tasks.sweep.title")}>
          <Segmented
            block
            aria-label={t("tasks.sweep.title")}
            options={[
              { value: "", label: t("tasks.form.single") },
              { value: "grid", label: t("tasks.form.shape.grid") },
              { value: "list", label: t("tasks.form.shape.list") },
            ]}
          />
        </Form.Item>
        {shape && (
          <Form.Item name="max_running" label={t("tasks.sweep.atOnce")}>
            <NumberInput min={1} precision={0} placeholder={t("tasks.sweep.asManyAsFit")} />
          </Form.Item>
        )}
      </div>
      {shape && (
        <Form.Item
          name="parameters"
          label={t("tasks.field.parameters")}
          dependencies={["shape"]}
          extra={count ?? t(`tasks.form.shapeHint.${shape}`)}
          rules={[parsesWith((typed) => parseSweep(form.getFieldValue("shape"), typed))]}
        >
          <Input.TextArea
            className="mono"
            autoSize={{ minRows: 2, maxRows: 10 }}
            placeholder={EXAMPLES[shape]}
            spellCheck={false}
            autoCapitalize="none"
          />
        </Form.Item>
      )}
    </>
  );
}
