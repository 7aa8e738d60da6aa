import { useQuery } from "@tanstack/react-query";
import { Checkbox, Form, Select } from "antd";
import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { CommandField, EnvironmentField, NameField, ProjectField } from "../containers/fields";
import { HostFields, type Limits, limitsOf, TimeLimitField } from "../containers/limits";
import { PlaceFields, requestOf, type Size, SizeFields, sizeOf } from "../containers/SizeFields";
import { parseEnvironment } from "../containers/typed";
import { TIME_ZONE } from "../i18n/times";
import { ImageSelect } from "../images/ImageSelect";
import { StartPreview } from "../queue/StartPreview";
import { useSession } from "../session/useSession";
import { FormDialog } from "../ui/FormDialog";
import { MoreFields } from "../ui/MoreFields";
import { NumberInput } from "../ui/NumberInput";
import { FolderField, useFolder } from "./FolderField";
import type { Sort } from "./NoneYet";
import { parseSweep } from "./parameters";
import { addSchedule, type New, submitSweep, submitTask, tasksQuery } from "./queries";
import { type SweepChoice, SweepFields, useSweepOfCommand } from "./SweepFields";
import { CronField, type WhenChoice, WhenFields } from "./WhenFields";

type Values = Size &
  Limits &
  SweepChoice &
  WhenChoice & {
    image?: string;
    command?: string;
    name?: string;
    project_id: string;
    env?: string;
    servers: number;
    priority: number | null;
    retries: number | null;
    home: "" | "with" | "without";
    preemptible?: boolean;
    urgent?: boolean;
    root?: boolean;
  };

/** All that bears on when it starts. */
function draftOf(values: Values) {
  const { after, start_at } = values.cron?.trim() ? ({} as WhenChoice) : values;
  return {
    ...requestOf(values),
    ...limitsOf(values),
    image: values.image?.trim() || undefined,
    servers: values.servers,
    server_id: values.server_id || undefined,
    pool_id: values.pool_id || undefined,
    project_id: values.project_id || undefined,
    priority: values.priority ?? 0,
    preemptible: values.preemptible,
    urgent: values.urgent,
    home: values.home ? values.home === "with" : undefined,
    after: after?.map(({ value }) => value),
    start_at: start_at ? new Date(start_at).toISOString() : undefined,
  };
}

const taskOf = (values: Values): New<"NewTask"> => ({
  ...draftOf(values),
  image: values.image?.trim() ?? "",
  name: values.name?.trim() || undefined,
  command: values.command,
  env: parseEnvironment(values.env),
  retries: values.retries ?? 0,
  root: values.root,
});

function RareFields() {
  const { t } = useTranslation();
  const { user, can } = useSession();
  return (
    <>
      <div className="field-pair">
        <Form.Item name="priority" label={t("tasks.field.priority")} extra={t("tasks.form.priorityHint")}>
          <NumberInput precision={0} />
        </Form.Item>
        <Form.Item name="retries" label={t("tasks.field.retries")} extra={t("tasks.form.retriesHint")}>
          <NumberInput min={0} precision={0} />
        </Form.Item>
      </div>
      <Form.Item name="preemptible" valuePropName="checked" extra={t("tasks.form.preemptibleHint")}>
        <Checkbox>{t("tasks.field.preemptible")}</Checkbox>
      </Form.Item>
      {can("everyone.manage") && (
        <Form.Item name="urgent" valuePropName="checked" extra={t("tasks.form.urgentHint")}>
          <Checkbox>{t("tasks.field.urgent")}</Checkbox>
        </Form.Item>
      )}
      <HostFields />
      <EnvironmentField />
      <Form.Item name="home" label={t("tasks.field.home")}>
        <Select
          options={[
            { value: "", label: t("tasks.form.homeIfShared") },
            { value: "with", label: t("tasks.form.homeWith") },
            { value: "without", label: t("tasks.form.homeWithout") },
          ]}
        />
      </Form.Item>
      {user.may_be_root && (
        <Form.Item name="root" valuePropName="checked" extra={t("homes.asRootText")}>
          <Checkbox>{t("homes.asRoot")}</Checkbox>
        </Form.Item>
      )}
    </>
  );
}

/** One form for a task, a sweep and a schedule. `sort` chooses which fields stand outside "More options". */
export function SubmitTask({ sort }: { sort: Sort }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const [form] = Form.useForm<Values>();
  const swept = !!Form.useWatch("shape", form);
  const scheduled = !!Form.useWatch("cron", form)?.trim() || sort === "schedules";
  const named = useSweepOfCommand(form, sort === "sweeps" ? "grid" : "", scheduled);
  const sweepFirst = sort === "sweeps" || named;
  const folder = useFolder();
  const latestImage = useQuery(tasksQuery({ owner: useSession().user.username, limit: 1 })).data?.items[0]?.image;
  useEffect(() => {
    if (latestImage && !form.isFieldTouched("image")) form.setFieldValue("image", latestImage);
  }, [form, latestImage]);

  async function submit(values: Values) {
    const task = { ...taskOf(values), code_id: await folder.send() };
    if (values.cron?.trim()) {
      await addSchedule({ ...task, cron: values.cron.trim(), time_zone: TIME_ZONE });
      navigate("/tasks?tab=schedules");
    } else if (values.shape) {
      const { grid, tasks } = parseSweep(values.shape, values.parameters);
      navigate(`/sweeps/${(await submitSweep({ ...task, grid, tasks, max_running: values.max_running })).id}`);
    } else navigate(`/tasks/${(await submitTask(task)).id}`);
  }

  const more = (
    <>
      {!sweepFirst && !scheduled && <SweepFields />}
      {!scheduled && <WhenFields />}
      {sort === "tasks" && !swept && <CronField />}
      <RareFields />
    </>
  );
  return (
    <FormDialog<Values>
      title={t(`tasks.new.${sort}`)}
      verb={scheduled ? t("tasks.form.schedule") : t("tasks.form.submit")}
      width={580}
      form={form}
      initialValues={{
        ...sizeOf({}),
        servers: 1,
        priority: 0,
        retries: 0,
        project_id: "",
        home: "",
        shape: sort === "sweeps" ? "grid" : "",
      }}
      action={submit}
    >
      <Form.Item name="image" label={t("containers.field.image")} rules={[{ required: true, whitespace: true }]}>
        <ImageSelect autoFocus />
      </Form.Item>
      <FolderField {...folder} />
      <CommandField hint={t("tasks.form.commandHint")} />
      {sweepFirst && <SweepFields />}
      {sort === "schedules" && <CronField required />}
      <SizeFields />
      <div className="field-pair">
        <NameField />
        <TimeLimitField />
      </div>
      <MoreFields>
        <PlaceFields />
        <div className="field-pair">
          <Form.Item
            name="servers"
            label={t("tasks.field.servers")}
            extra={t("tasks.form.serversHint")}
            rules={[{ required: true }]}
          >
            <NumberInput min={1} precision={0} />
          </Form.Item>
          <ProjectField />
        </div>
        {more}
      </MoreFields>
      <StartPreview kind="task" draftOf={draftOf} later={scheduled} />
    </FormDialog>
  );
}
