import { Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import type { Schemas } from "../api/client";
import { TIME_ZONE } from "../i18n/times";
import { RosterImport } from "../rosters/RosterImport";
import { Dialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { NumberInput } from "../ui/NumberInput";
import { LessonFields, type LessonValues, lessonOf, NotebookFields } from "./fields";
import { addLesson, type Class, changeClass, extend, type Student } from "./queries";
import { welcome } from "./welcome";

export function ChangeClass({ own }: { own: Class }) {
  const { t } = useTranslation();
  const { id, name, template_id, template_name, students_per_gpu, lesson, student_count } = own;
  const [form] = Form.useForm<Schemas["ClassChange"]>();
  const needed = Math.ceil(student_count / (Form.useWatch("students_per_gpu", form) ?? students_per_gpu));
  return (
    <FormDialog<Schemas["ClassChange"]>
      title={t("classes.change.title", { name })}
      verb={t("ui.save")}
      width={560}
      form={form}
      initialValues={{
        name,
        template_id: template_name ? template_id : undefined,
        students_per_gpu,
        gpus: lesson?.gpus,
      }}
      action={({ gpus, ...rest }) => changeClass(id, { ...rest, gpus: gpus === lesson?.gpus ? null : gpus })}
    >
      <Form.Item name="name" label={t("classes.field.name")} rules={[{ required: true, whitespace: true }]}>
        <Input data-autofocus autoComplete="off" maxLength={100} />
      </Form.Item>
      <NotebookFields templateHint={t("classes.change.templateHint")} />
      {lesson && (
        <Form.Item
          name="gpus"
          label={t("classes.field.gpus")}
          extra={t("classes.form.needs", { students: student_count, count: needed })}
        >
          <NumberInput min={1} precision={0} />
        </Form.Item>
      )}
    </FormDialog>
  );
}

export function AddStudents({ own, students }: { own: Class; students: Student[] }) {
  const { t } = useTranslation();
  return (
    <Dialog title={t("classes.addStudents")} width={880} centered>
      <RosterImport
        projectId={own.project_id}
        onImported={(imported) => {
          refresh("classes");
          welcome(own.id, imported, students);
        }}
      />
    </Dialog>
  );
}

export function AddLesson({ id }: { id: string }) {
  const { t } = useTranslation();
  return (
    <FormDialog<LessonValues>
      title={t("classes.lesson.add")}
      verb={t("classes.lesson.book")}
      width={860}
      initialValues={{ from: "09:00", until: "11:00" }}
      action={(values) => addLesson(id, lessonOf(values))}
    >
      <LessonFields />
      <Form.Item>
        <span className="quiet">{t("classes.lesson.zone", { zone: TIME_ZONE })}</span>
      </Form.Item>
    </FormDialog>
  );
}

/** With no `username`, for everyone. */
export function Extend({ id, username, starts }: { id: string; username?: string; starts: boolean }) {
  const { t } = useTranslation();
  const verb = starts ? "start" : "extend";
  return (
    <FormDialog<{ minutes: number }>
      title={t(`classes.${verb}.${username ? "one" : "all"}`, { name: username })}
      verb={t(`classes.${verb}.verb`)}
      initialValues={{ minutes: 30 }}
      action={({ minutes }) => extend(id, { minutes, usernames: username ? [username] : null })}
    >
      <Form.Item
        name="minutes"
        label={t(`classes.${verb}.minutes`)}
        extra={t("classes.extend.hint")}
        rules={[{ required: true }]}
      >
        <NumberInput data-autofocus min={1} max={1440} precision={0} />
      </Form.Item>
    </FormDialog>
  );
}

export function Collect({ collect }: { collect: (name?: string, dueAt?: string) => Promise<unknown> }) {
  const { t } = useTranslation();
  return (
    <FormDialog<{ name?: string; due_at?: string }>
      title={t("classes.collections.add")}
      verb={t("ui.save")}
      action={({ name, due_at }) => collect(name?.trim(), due_at && new Date(due_at).toISOString())}
    >
      <Form.Item name="name" label={t("classes.collections.name")}>
        <Input data-autofocus autoComplete="off" maxLength={100} placeholder={t("classes.collections.example")} />
      </Form.Item>
      <Form.Item name="due_at" label={t("classes.collections.due")} rules={[{ required: true }]}>
        <Input type="datetime-local" />
      </Form.Item>
    </FormDialog>
  );
}
