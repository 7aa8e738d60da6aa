import { DownloadOutlined, FolderOpenOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../api/client";
import { Whose } from "../containers/Whose";
import { formatFileBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { formatMoment } from "../i18n/times";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { type Column, Table } from "../ui/Table";
import { useChoices } from "./choices";
import type { Task } from "./queries";
import { deleteOutputs, downloadOutputs, fetchOutputsAgain, outputsQuery } from "./results";

type Outputs = Schemas["Outputs"];
type File = Outputs["files"][number];

const byPath = ({ path }: File) => path;

function Files({ task: { id, name, owner }, outputs }: { task: Task; outputs: Outputs }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const { attempt, files, total_bytes, kept_until } = outputs;
  const columns: Column<File>[] = [
    {
      key: "path",
      title: t("tasks.outputs.file"),
      card: "bare",
      sortBy: byPath,
      cell: ({ path }) => <Clip text={path} />,
    },
    {
      key: "size",
      title: t("files.field.size"),
      width: 120,
      end: true,
      sortBy: ({ size_bytes }) => size_bytes,
      cell: ({ size_bytes }) => formatFileBytes(size_bytes),
    },
    {
      key: "modified",
      title: t("files.field.modified"),
      width: 140,
      sortBy: ({ modified_at }) => Date.parse(modified_at),
      cell: ({ modified_at }) => <Age time={modified_at} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 120,
      end: true,
      card: "corner",
      cell: ({ path }) => (
        <div className="actions">
          <AtOnce {...IN_ROW} action={() => downloadOutputs(id, { attempt, path })}>
            {t("tasks.download")}
          </AtOnce>
        </div>
      ),
    },
  ];
  const confirm = () =>
    openDialog(
      <Confirm title={t("tasks.outputs.deleteTitle", { name })} verb={t("ui.delete")} action={() => deleteOutputs(id)}>
        <Whose owner={owner} />
        {t("tasks.outputs.deleteCost")}
      </Confirm>,
    );
  return (
    <>
      <div className="inline">
        <p>
          {t("tasks.outputs.total", { count: files.length, size: formatFileBytes(total_bytes) })}{" "}
          {kept_until && (
            <span className="quiet">{t("tasks.outputs.keptUntil", { time: formatMoment(kept_until) })}</span>
          )}
        </p>
        <div className="inline push">
          <AtOnce icon={<DownloadOutlined aria-hidden />} action={() => downloadOutputs(id, { attempt })}>
            {t("tasks.outputs.downloadAll")}
          </AtOnce>
          {can("outputs.delete") && (
            <Action danger onClick={confirm}>
              {t("tasks.outputs.deleteAll")}
            </Action>
          )}
        </div>
      </div>
      <Table label={t("tasks.outputs.title")} rows={files} rowKey={byPath} columns={columns} defaultSort="path" />
    </>
  );
}

export function OutputsTab({ task }: { task: Task }) {
  const { t } = useTranslation();
  const { attempt, attemptSelect } = useChoices(task);
  const again = useSession().can("outputs.fetch") && (
    <AtOnce action={() => fetchOutputsAgain(task.id)}>{t("ui.retry")}</AtOnce>
  );
  return (
    <>
      {attemptSelect}
      <Loaded query={useQuery(outputsQuery(task, attempt))}>
        {(outputs) => (
          <>
            {outputs.problem && (
              <Alert
                type="warning"
                showIcon
                title={translated(outputs.problem)}
                action={outputs.can_fetch_again && again}
              />
            )}
            {outputs.files.length > 0 && <Files task={task} outputs={outputs} />}
            {outputs.files.length === 0 && !(outputs.problem && outputs.state === "kept") && (
              <Notice
                icon={FolderOpenOutlined}
                title={t(`tasks.outputs.none.${outputs.state}`)}
                text={t("tasks.outputs.how")}
              />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
