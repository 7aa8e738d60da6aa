import { useQuery } from "@tanstack/react-query";
import { Form, Input, Select } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { TIME_ZONE } from "../i18n/times";
import { useSession } from "../session/useSession";
import { useDebounced } from "../ui/useDebounced";
import { tasksQuery } from "./queries";

export type WhenChoice = { after?: { value: string }[]; start_at?: string; cron?: string };

const CRON_EXAMPLE = "30 2 * * 1-5";

export function CronField({ required }: { required?: boolean }) {
  const { t } = useTranslation();
  return (
    <Form.Item
      name="cron"
      label={t("tasks.field.cron")}
      extra={t("tasks.form.cronHint", { example: CRON_EXAMPLE, zone: TIME_ZONE })}
      rules={[{ required, whitespace: required }]}
    >
      <Input placeholder={required ? CRON_EXAMPLE : t("ui.optional")} autoComplete="off" spellCheck={false} />
    </Form.Item>
  );
}

export function WhenFields() {
  const { t } = useTranslation();
  const [typed, setTyped] = useState("");
  const { data } = useQuery(
    tasksQuery({
      owner: useSession().user.username,
      state: ["queued", "starting", "running"],
      search: useDebounced(typed) || undefined,
      limit: 20,
    }),
  );
  return (
    <div className="field-pair">
      <Form.Item name="after" label={t("tasks.field.after")}>
        <Select
          mode="multiple"
          labelInValue
          placeholder={t("tasks.form.afterHint")}
          notFoundContent={t("tasks.form.noneUnended")}
          showSearch={{ filterOption: false, onSearch: setTyped }}
          onBlur={() => setTyped("")}
          options={data?.items.map(({ id, name }) => ({ value: id, label: name }))}
        />
      </Form.Item>
      <Form.Item name="start_at" label={t("tasks.field.startAt")}>
        <Input type="datetime-local" />
      </Form.Item>
    </div>
  );
}
