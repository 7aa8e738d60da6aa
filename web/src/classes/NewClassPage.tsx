import { DeleteOutlined, PlusOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App, Button, Form, Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { MOST_ON_A_GPU, studentsOnAGpu } from "../api/rules";
import { TIME_ZONE } from "../i18n/times";
import { type Overview, overviewQuery } from "../overview/queries";
import { importRoster, type Roster, RosterField } from "../rosters/RosterField";
import type { Template } from "../templates/queries";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Refusal } from "../ui/Refusal";
import { LessonFields, type LessonValues, lessonOf, NotebookFields, useTemplates } from "./fields";
import { addClass, CLASSES_PATH } from "./queries";
import { welcome } from "./welcome";
import "./classes.css";

type Values = { name: string; roster: Roster; template_id: string; students_per_gpu: number; lessons: LessonValues[] };

const FIRST_LESSON = { from: "09:00", until: "11:00" };
const BOOKABLE = ["free", "held", "allocated", "idle", "shared", "outside", "asleep"];

const bookableCount = ({ gpu_counts }: Overview) => BOOKABLE.reduce((sum, state) => sum + (gpu_counts[state] ?? 0), 0);
const fewestOnAGpu = (students: number, gpus: number) =>
  gpus ? Math.min(MOST_ON_A_GPU, Math.ceil(students / gpus)) : 1;

function Timetable() {
  const { t } = useTranslation();
  return (
    <Form.List name="lessons">
      {(rows, { add, remove }) => (
        <>
          {rows.map(({ key, name }) => (
            <LessonFields key={key} place={name}>
              <Button
                type="text"
                aria-label={t("classes.lesson.remove")}
                icon={<DeleteOutlined aria-hidden />}
                onClick={() => remove(name)}
              />
            </LessonFields>
          ))}
          <div className="inline">
            <Button icon={<PlusOutlined aria-hidden />} onClick={() => add(FIRST_LESSON)}>
              {t("classes.lesson.add")}
            </Button>
            <span className="quiet">{t("classes.lesson.zone", { zone: TIME_ZONE })}</span>
          </div>
        </>
      )}
    </Form.List>
  );
}

function NewClassForm({ templates, gpus }: { templates: Template[]; gpus: number }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const { message } = App.useApp();
  const [form] = Form.useForm<Values>();
  const students = Form.useWatch((values) => values.roster?.preview.users.length, form) ?? 0;
  const each = Form.useWatch("students_per_gpu", form) ?? 1;
  const fewest = fewestOnAGpu(students, gpus);
  const [partChosen, setPartChosen] = useState(false);
  const { mutate, error, isPending, reset } = useMutation({
    async mutationFn({ roster, lessons, ...rest }: Values) {
      const made = await addClass({ ...rest, expected_students: students, lessons: lessons.map(lessonOf) });
      // The class exists by now, so a failure here must lead on to it, where the roster can be imported again.
      const imported = await importRoster(roster, made.project_id).catch(
        (failure: Error) => void message.error(failure.message),
      );
      await navigate(`${CLASSES_PATH}/${made.id}`, { replace: true });
      if (imported) await welcome(made.id, imported);
    },
  });
  const hasPeople = (_: unknown, roster?: Roster) =>
    roster?.preview.users.length ? Promise.resolve() : Promise.reject(new Error(t("classes.form.noRoster")));
  function onChange({ roster, students_per_gpu }: Partial<Values>) {
    if (error) reset();
    if (students_per_gpu) setPartChosen(true);
    if (!roster || partChosen) return;
    form.setFieldValue("students_per_gpu", studentsOnAGpu(roster.preview.users.length, gpus));
  }
  return (
    <Form<Values>
      className="panel new-class"
      name="class"
      form={form}
      layout="vertical"
      requiredMark={false}
      scrollToFirstError
      validateMessages={{ required: t("ui.required"), whitespace: t("ui.required") }}
      initialValues={{
        template_id: (templates.find(({ kind }) => kind === "jupyter") ?? templates[0])?.id,
        students_per_gpu: studentsOnAGpu(0, gpus),
        lessons: [FIRST_LESSON],
      }}
      onValuesChange={onChange}
      onFinish={(values) => isPending || mutate(values)}
    >
      <Form.Item name="name" label={t("classes.field.name")} rules={[{ required: true, whitespace: true }]}>
        <Input autoFocus autoComplete="off" maxLength={100} />
      </Form.Item>
      <Form.Item name="roster" label={t("classes.field.roster")} rules={[{ validator: hasPeople }]}>
        <RosterField />
      </Form.Item>
      <NotebookFields />
      <Timetable />
      <footer className="stack">
        <Refusal error={error} />
        <div className="inline">
          <p aria-live="polite">
            <strong>{students > 0 && t("classes.form.needs", { students, count: Math.ceil(students / each) })}</strong>{" "}
            {each < fewest && <span data-tone="warning">{t("classes.form.tooFew", { gpus, each: fewest })}</span>}
          </p>
          <Button className="push" type="primary" htmlType="submit" loading={isPending}>
            {t("classes.form.submit")}
          </Button>
        </div>
      </footer>
    </Form>
  );
}

export default function NewClassPage() {
  const { t } = useTranslation();
  // Waited for, since the part of a GPU that a roster suggests depends on it.
  const bookable = useQuery({ ...overviewQuery, refetchInterval: false, select: bookableCount });
  return (
    <Page title={t("classes.form.title")} parent={{ to: CLASSES_PATH, title: t("classes.title") }}>
      <Loaded query={useTemplates()}>
        {(templates) => (
          <Loaded query={bookable}>{(gpus) => <NewClassForm templates={templates} gpus={gpus} />}</Loaded>
        )}
      </Loaded>
    </Page>
  );
}
