import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { Navigate, useNavigate } from "react-router";
import { History } from "../log/History";
import { useSession } from "../session/useSession";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { Board } from "./Board";
import { Collections } from "./Collections";
import { ChangeClass } from "./dialogs";
import { Handouts } from "./Handouts";
import { CLASSES_PATH, type Class, classQuery, deleteClass, useClassId } from "./queries";
import { Readiness } from "./Readiness";
import { Timetable } from "./Timetable";
import { useLessonText, useUnderWay } from "./times";
import "./classes.css";

function ClassHistory() {
  const own = useQuery(classQuery(useClassId())).data;
  return own && <History about={own.project_id} />;
}

function Taught({ own }: { own: Class }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const { id, name, lesson } = own;
  const now = useUnderWay(lesson);
  const lessonText = useLessonText(lesson);
  const remove = (
    <Confirm
      title={t("classes.delete.one", { name })}
      verb={t("ui.delete")}
      action={() => deleteClass(id).then(() => navigate(CLASSES_PATH))}
    >
      {t("classes.delete.cost")}
    </Confirm>
  );
  const tabs = Object.entries({
    board: Board,
    handouts: Handouts,
    collections: Collections,
    timetable: Timetable,
    history: ClassHistory,
  });
  return (
    <Page
      title={name}
      parent={{ to: CLASSES_PATH, title: t("classes.title") }}
      beside={
        <span className="quiet">
          {[lessonText, own.template_name, t("classes.part", { count: own.students_per_gpu })]
            .filter(Boolean)
            .join(" · ")}
        </span>
      }
      actions={
        <>
          <Button onClick={() => navigate(`/log?tab=usage&by=user&project=${own.project_id}`)}>
            {t("classes.usage")}
          </Button>
          <Button onClick={() => openDialog(<ChangeClass own={own} />)}>{t("ui.edit")}</Button>
          <Button danger onClick={() => openDialog(remove)}>
            {t("ui.delete")}
          </Button>
        </>
      }
    >
      <Readiness id={id} quietIfReady={now} />
      <PageTabs
        tabs={tabs.map(([key, Body]) => ({
          key,
          Body,
          right: "class.watch",
          label: t(`classes.tab.${key as "board"}`),
        }))}
      />
    </Page>
  );
}

export default function ClassPage() {
  const { t } = useTranslation();
  const { user, can } = useSession();
  const ownButton = user.role === "member" ? "/" : "/containers";
  const parent = { to: can("class.manage") ? CLASSES_PATH : ownButton, title: t("classes.title") };
  return (
    <Loaded query={useQuery(classQuery(useClassId()))} parent={parent}>
      {(own) => (own.you_teach ? <Taught own={own} /> : <Navigate to={ownButton} replace />)}
    </Loaded>
  );
}
