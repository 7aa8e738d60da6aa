import { CheckCircleFilled, ClockCircleOutlined, FileAddOutlined, FolderAddOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { App, Button, Form } from "antd";
import { useEffect, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { PickButton } from "../files/PickButton";
import { textOf } from "../files/paths";
import { type Picked, topNames } from "../files/picking";
import { useDrop } from "../files/useDrop";
import { formatCount, formatFileBytes, formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { Loaded } from "../ui/Loaded";
import { Progress } from "../ui/Progress";
import { Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { type Handout, handoutsQuery, studentsQuery, useClassId, withdrawHandout } from "./queries";
import { sendHandout, withoutLitter } from "./sending";

function HandOut({ id, picked }: { id: string; picked: Picked }) {
  const { t } = useTranslation();
  const [sentBytes, setSentBytes] = useState(0);
  const sending = useRef<AbortController>(undefined);
  useEffect(() => () => sending.current?.abort(), []);
  const files = withoutLitter(picked);
  const name = [...topNames(picked)].map(textOf).join(", ").slice(0, 100);
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  function send() {
    sending.current = new AbortController();
    return sendHandout(id, name, files, setSentBytes, sending.current.signal);
  }
  return (
    <FormDialog
      title={t("classes.handouts.title", { count: files.length, size: formatFileBytes(bytes) })}
      verb={t("classes.handouts.verb")}
      action={send}
    >
      <Form.Item>{t("classes.handouts.goes", { name })}</Form.Item>
      {sentBytes > 0 && (
        <Form.Item>
          <Progress
            label={t("files.upload.progress", {
              count: 1,
              done: formatFileBytes(sentBytes),
              total: formatFileBytes(bytes),
            })}
            done={sentBytes}
            total={bytes}
          />
        </Form.Item>
      )}
    </FormDialog>
  );
}

function Reach({ handout: { waiting, student_count } }: { handout: Handout }) {
  const { t } = useTranslation();
  const students = useQuery({ ...studentsQuery(useClassId()), refetchInterval: false }).data ?? [];
  const why = new Set(
    students
      .filter(({ username }) => waiting.includes(username))
      .map(
        (each) =>
          translated(each.handout_problem) ?? (each.notebook.container_id ? "" : t("classes.handouts.atFirstStart")),
      ),
  );
  const look =
    waiting.length > 0
      ? ({ tone: "warning", icon: ClockCircleOutlined } as const)
      : ({ tone: "good", icon: CheckCircleFilled } as const);
  return (
    <div className="with-aside">
      <Status {...look}>{t("classes.ofAll", { some: student_count - waiting.length, all: student_count })}</Status>
      {waiting.length > 0 && (
        <Clip
          className="quiet"
          text={t("classes.handouts.waiting", { why: [...why].join(" "), names: formatList(waiting) })}
        />
      )}
    </div>
  );
}

export function Handouts() {
  const { t } = useTranslation();
  const id = useClassId();
  const { message } = App.useApp();
  function offer(picked: Picked) {
    if (withoutLitter(picked).length > 0) openDialog(<HandOut id={id} picked={picked} />);
    else message.error(t("classes.handouts.noFiles"));
  }
  const dropZone = useDrop(offer);
  const withdraw = ({ id: handoutId, name }: Handout) => (
    <Confirm
      title={t("classes.withdraw.one", { name })}
      verb={t("classes.withdraw.verb")}
      action={() => withdrawHandout(id, handoutId)}
    >
      {t("classes.withdraw.cost")}
    </Confirm>
  );
  const columns: Column<Handout>[] = [
    {
      key: "name",
      title: t("classes.field.name"),
      width: "22%",
      card: "bare",
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    { key: "sent", title: t("classes.handouts.sent"), width: 140, cell: ({ created_at }) => <Age time={created_at} /> },
    { key: "files", title: t("classes.field.files"), width: 80, cell: (row) => formatCount(row.file_count) },
    { key: "size", title: t("classes.field.size"), width: 100, cell: (row) => formatFileBytes(row.size_bytes) },
    { key: "reach", title: t("classes.handouts.reach"), card: "wide", cell: (row) => <Reach handout={row} /> },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 110,
      end: true,
      card: "corner",
      cell: (row) => (
        <div className="actions">
          <Button {...IN_ROW} onClick={() => openDialog(withdraw(row))}>
            {t("classes.withdraw.verb")}
          </Button>
        </div>
      ),
    },
  ];
  return (
    <>
      <section className="panel inline handout-drop" aria-label={t("classes.handouts.verb")} {...dropZone}>
        <p>{t("classes.handouts.intro")}</p>
        <PickButton folder icon={<FolderAddOutlined aria-hidden />} onPicked={offer}>
          {t("classes.handouts.folder")}
        </PickButton>
        <PickButton type="primary" icon={<FileAddOutlined aria-hidden />} onPicked={offer}>
          {t("classes.handouts.files")}
        </PickButton>
      </section>
      <Loaded query={useQuery(handoutsQuery(id))}>
        {(rows) =>
          rows.length > 0 && <Table label={t("classes.tab.handouts")} rows={rows} rowKey={byId} columns={columns} />
        }
      </Loaded>
    </>
  );
}
