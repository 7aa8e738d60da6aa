import { PrinterOutlined, TeamOutlined, UserAddOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { ContainerState, STATES } from "../containers/marks";
import { locale } from "../i18n/language";
import { CodeSheet } from "../session/CodeSheet";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { AddStudents, Extend } from "./dialogs";
import {
  type Class,
  classQuery,
  removeStudent,
  restart,
  type Student,
  stop,
  studentsQuery,
  useClassId,
} from "./queries";
import { Tile } from "./Tile";
import { useUnderWay } from "./times";

const collator = new Intl.Collator(locale, { numeric: true });
const nameOf = ({ full_name, username }: Student) => full_name ?? username;

function Students({ own, students }: { own: Class; students: Student[] }) {
  const { t } = useTranslation();
  const inLesson = useUnderWay(own.lesson);
  const countOf = (state: string) => students.filter(({ notebook }) => notebook.state === state).length;
  const upCount = students.length - countOf("stopped") - countOf("failed");
  const starts = !inLesson && !students.some(({ notebook }) => notebook.runs_until);
  const add = (
    <Button
      icon={<UserAddOutlined aria-hidden />}
      onClick={() => openDialog(<AddStudents own={own} students={students} />)}
    >
      {t("classes.addStudents")}
    </Button>
  );
  if (students.length === 0) {
    return (
      <Notice icon={TeamOutlined} title={t("classes.board.empty")} text={t("classes.board.emptyText")}>
        {add}
      </Notice>
    );
  }
  const stopAll = (
    <Confirm
      title={t("classes.stop.all", { count: upCount })}
      verb={t("classes.stop.verb")}
      action={() => stop(own.id, {})}
    >
      {t("classes.stop.cost")}
    </Confirm>
  );
  const restartAll = (
    <Confirm title={t("classes.restart.all")} verb={t("classes.restart.verb")} action={() => restart(own.id, {})}>
      {t("classes.restart.cost")}
    </Confirm>
  );
  const without = (student: Student) => students.flatMap((each) => (each === student ? [] : each.username));
  return (
    <>
      <div className="inline">
        {STATES.filter(countOf).map((state) => (
          <span key={state} className="state-count">
            <strong>{countOf(state)}</strong> <ContainerState container={{ state, deleting: false }} />
          </span>
        ))}
        <div className="inline push">
          {add}
          <Button
            icon={<PrinterOutlined aria-hidden />}
            onClick={() => openDialog(<CodeSheet userIds={students.map(({ id }) => id)} />)}
          >
            {t("classes.codes")}
          </Button>
          <Button onClick={() => openDialog(<Extend id={own.id} starts={starts} />)}>
            {t(`classes.${starts ? "start" : "extend"}.button`)}
          </Button>
          {inLesson && <Button onClick={() => openDialog(restartAll)}>{t("classes.restart.button")}</Button>}
          {upCount > 0 && <Button onClick={() => openDialog(stopAll)}>{t("classes.stop.button")}</Button>}
        </div>
      </div>
      <ul className="board" aria-label={t("classes.tab.board")}>
        {students
          .toSorted((a, b) => collator.compare(nameOf(a), nameOf(b)))
          .map((student) => (
            <Tile
              key={student.id}
              own={own}
              student={student}
              remove={() => removeStudent(own.project_id, without(student))}
            />
          ))}
      </ul>
    </>
  );
}

export function Board() {
  const id = useClassId();
  const own = useQuery(classQuery(id)).data;
  return (
    <Loaded query={useQuery(studentsQuery(id))}>
      {(students) => own && <Students own={own} students={students} />}
    </Loaded>
  );
}
