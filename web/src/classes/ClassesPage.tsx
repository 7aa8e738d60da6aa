import { PlusOutlined, TeamOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { Link, useNavigate } from "react-router";
import { formatList } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { byId, type Column, Table } from "../ui/Table";
import { type Class, classesQuery } from "./queries";
import { formatLesson } from "./times";

export default function ClassesPage() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const query = useQuery({ ...classesQuery, select: (all) => all.filter(({ you_teach }) => you_teach) });
  const columns: Column<Class>[] = [
    {
      key: "name",
      title: t("classes.field.name"),
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ id, name }) => (
        <Link className="row-link" to={id}>
          <Clip text={name} />
        </Link>
      ),
    },
    {
      key: "lesson",
      title: t("classes.field.nextLesson"),
      width: "30%",
      card: "wide",
      sortBy: ({ lesson }) => lesson && Date.parse(lesson.starts_at),
      cell: ({ lesson }) => (lesson ? formatLesson(lesson) : <None />),
    },
    { key: "students", title: t("classes.field.students"), width: 100, cell: (row) => row.student_count },
    { key: "gpus", title: t("classes.field.gpus"), width: 100, cell: ({ lesson }) => lesson?.gpus ?? <None /> },
    { key: "template", title: t("classes.field.template"), cell: (row) => row.template_name ?? <None /> },
    {
      key: "teachers",
      title: t("classes.field.teachers"),
      cell: ({ teachers }) => (teachers.length > 0 ? <Clip text={formatList(teachers)} /> : <None />),
    },
  ];
  const add = (
    <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => navigate("new")}>
      {t("classes.form.title")}
    </Button>
  );
  return (
    <Page
      title={t("classes.title")}
      parent={{ to: "/containers", title: t("containers.title") }}
      actions={!!query.data?.length && add}
    >
      <Loaded query={query}>
        {(classes) =>
          classes.length > 0 ? (
            <Table label={t("classes.title")} rows={classes} rowKey={byId} columns={columns} defaultSort="lesson" />
          ) : (
            <Notice icon={TeamOutlined} title={t("classes.empty")} text={t("classes.emptyText")}>
              {add}
            </Notice>
          )
        }
      </Loaded>
    </Page>
  );
}
