import { Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { NumberInput } from "../ui/NumberInput";
import { parseDuration, parseMib, parsesWith, typedGib } from "./typed";

export type Limits = { cpus?: number | null; memory?: string; time_limit?: string };

export const hostOf = ({ cpus, memory_mib }: { cpus: number | null; memory_mib: number | null }) => ({
  cpus,
  memory: typedGib(memory_mib),
});

export const limitsOf = ({ cpus, memory, time_limit }: Limits) => ({
  cpus: cpus ?? undefined,
  memory_mib: parseMib(memory),
  time_limit_s: parseDuration(time_limit),
});

export function TimeLimitField() {
  const { t } = useTranslation();
  return (
    <Form.Item
      name="time_limit"
      label={t("containers.field.timeLimit")}
      extra={t("containers.form.timeLimitHint")}
      validateDebounce={600}
      rules={[parsesWith(parseDuration)]}
    >
      <Input placeholder={t("containers.form.timeLimitExample")} autoComplete="off" autoCapitalize="none" />
    </Form.Item>
  );
}

export function HostFields() {
  const { t } = useTranslation();
  return (
    <div className="field-pair">
      <Form.Item name="cpus" label={t("containers.field.cpus")}>
        <NumberInput min={0.01} placeholder={t("containers.fairPart")} />
      </Form.Item>
      <Form.Item name="memory" label={t("containers.form.memoryGib")} rules={[parsesWith(parseMib)]}>
        <Input placeholder={t("containers.fairPart")} autoComplete="off" />
      </Form.Item>
    </div>
  );
}
