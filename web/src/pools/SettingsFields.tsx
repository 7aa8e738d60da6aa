import { Form, Input, Select } from "antd";
import { t } from "i18next";
import { parseDuration, parseEnvironment, parsesWith, typedDuration } from "../containers/typed";
import { VERBATIM } from "../ui/keyboard";
import { NumberInput } from "../ui/NumberInput";
import type { PoolSettings } from "./queries";

const CLASSES = ["runtime_class", "priority_class", "storage_class"] as const;
const LIMITS = ["schedule_limit_s", "start_limit_s"] as const;

export type Typed = Partial<Record<Exclude<keyof PoolSettings, "home_gib" | "home_access">, string>> &
  Partial<Pick<PoolSettings, "home_gib" | "home_access">>;

export const typedSettings = (settings: PoolSettings): Typed => ({
  ...Object.fromEntries(CLASSES.map((key) => [key, settings[key] ?? ""])),
  ...Object.fromEntries(LIMITS.map((key) => [key, typedDuration(settings[key])])),
  home_gib: settings.home_gib,
  home_access: settings.home_access,
  helper_image: settings.helper_image,
  node_selector: Object.entries(settings.node_selector)
    .map((pair) => pair.join("="))
    .join("\n"),
  tolerations: settings.tolerations.join("\n"),
});

/** An empty field that cannot be unset is left out, so it keeps the hub's default or its present value. */
export const settingsOf = (typed: Typed) => ({
  ...Object.fromEntries(CLASSES.map((key) => [key, typed[key]?.trim() || null])),
  ...Object.fromEntries(LIMITS.map((key) => [key, parseDuration(typed[key])])),
  home_gib: typed.home_gib ?? undefined,
  home_access: typed.home_access,
  helper_image: typed.helper_image?.trim() || undefined,
  node_selector: parseEnvironment(typed.node_selector),
  tolerations: typed.tolerations?.match(/[^\s,]+/g) ?? [],
});

function Field({ name, ...item }: { name: keyof PoolSettings } & Parameters<typeof Form.Item>[0]) {
  return <Form.Item name={name} label={t(`pools.setting.${name}`)} extra={t(`pools.settingText.${name}`)} {...item} />;
}

export function SettingsFields() {
  const word = <Input {...VERBATIM} placeholder={t("pools.byDefault")} />;
  const lines = <Input.TextArea {...VERBATIM} className="mono" autoSize={{ minRows: 2, maxRows: 6 }} />;
  return (
    <div className="field-pair pool-settings">
      <Field name="runtime_class">{word}</Field>
      <Field name="priority_class">{word}</Field>
      <Field name="node_selector" rules={[parsesWith(parseEnvironment)]}>
        {lines}
      </Field>
      <Field name="tolerations">{lines}</Field>
      <Field name="storage_class">{word}</Field>
      <Field name="home_access">
        <Select placeholder={t("pools.byDefault")} options={[{ value: "ReadWriteOnce" }, { value: "ReadWriteMany" }]} />
      </Field>
      <Field name="home_gib">
        <NumberInput min={1} precision={0} placeholder={t("pools.byDefault")} />
      </Field>
      <Field name="helper_image">{word}</Field>
      {LIMITS.map((name) => (
        <Field key={name} name={name} rules={[parsesWith(parseDuration)]}>
          {word}
        </Field>
      ))}
    </div>
  );
}
