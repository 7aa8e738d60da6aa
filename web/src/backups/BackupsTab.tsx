import { CheckCircleFilled, SyncOutlined, WarningFilled } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { quote } from "shlex";
import { refresh } from "../api/cache";
import { api, body } from "../api/client";
import { formatFileBytes, formatMinute } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { SettingsForm, SettingsPanel } from "../settings/SettingsForm";
import { Action } from "../ui/Action";
import { Age } from "../ui/Age";
import { CopyLine } from "../ui/CopyLine";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { NumberInput } from "../ui/NumberInput";
import { Refusal } from "../ui/Refusal";
import { SmallTable } from "../ui/SmallTable";
import { Status } from "../ui/Status";
import { type Backup, type BackupStatus, backUpNow, backupsQuery, statusQuery } from "./queries";
import "./backups.css";

function LastResult({ status: { running, last_at, last_problem } }: { status: BackupStatus }) {
  const { t } = useTranslation();
  if (running) {
    return (
      <Status tone="accent" icon={SyncOutlined}>
        {t("backups.running")}
      </Status>
    );
  }
  if (!last_at) return <span>{t("backups.none")}</span>;
  return (
    <Status tone={last_problem ? "bad" : "good"} icon={last_problem ? WarningFilled : CheckCircleFilled}>
      {last_problem ? t("backups.failed") : t("backups.succeeded")} <Age time={last_at} />
    </Status>
  );
}

function Files({ backups }: { backups: Backup[] }) {
  const { t } = useTranslation();
  return (
    <div className="backups-list" {...SCROLLS}>
      <SmallTable
        label={t("backups.files")}
        rows={backups.toSorted((a, b) => b.made_at.localeCompare(a.made_at))}
        rowKey={({ name }) => name}
        columns={[
          { key: "name", title: t("backups.file"), cell: ({ name }) => name },
          { key: "made", title: t("backups.made"), width: "35%", cell: ({ made_at }) => formatMinute(made_at) },
          {
            key: "size",
            title: t("backups.size"),
            width: 76,
            end: true,
            cell: ({ size_bytes }) => formatFileBytes(size_bytes),
          },
        ]}
      />
    </div>
  );
}

function Made({ status }: { status: BackupStatus }) {
  const { t } = useTranslation();
  const { data: backups } = useQuery(backupsQuery);
  const { mutate, error, isPending } = useMutation({ mutationFn: backUpNow });
  return (
    <SettingsPanel title={t("backups.files")} intro={t("backups.intro", { folder: status.folder })}>
      <div className="stack">
        <div role="status">
          {(status.running || status.last_at || !backups?.length) && <LastResult status={status} />}
          {status.last_problem && !status.running && <p>{translated(status.last_problem)}</p>}
          <p className="quiet">
            {status.next_at ? t("backups.next", { time: formatMinute(status.next_at) }) : t("backups.unscheduled")}
          </p>
        </div>
        {!!backups?.length && <Files backups={backups} />}
        <Refusal error={error} />
        <div>
          <Action
            type="primary"
            loading={isPending}
            blockedBy={status.running && t("backups.running")}
            onClick={() => mutate()}
          >
            {t("backups.now")}
          </Action>
        </div>
      </div>
    </SettingsPanel>
  );
}

function Restoring({ status: { folder, last_file } }: { status: BackupStatus }) {
  const { t } = useTranslation();
  const data = folder.slice(0, folder.lastIndexOf("/"));
  const file = last_file ? quote(`${folder}/${last_file}`) : "FILE";
  const command = `sudo gpuyard restore --data ${quote(data)} ${file}`;
  return (
    <SettingsPanel title={t("backups.restoring")} intro={t("backups.restoringText")}>
      <div className="stack">
        <p>{t("backups.restoringHow")}</p>
        <CopyLine small text={command} />
      </div>
    </SettingsPanel>
  );
}

export function BackupsTab() {
  const { t } = useTranslation();
  const query = useQuery(statusQuery);
  return (
    <>
      <Loaded query={query}>{(status) => <Made status={status} />}</Loaded>
      <SettingsForm
        name="backups"
        title={t("backups.schedule")}
        intro={t("backups.scheduleText")}
        load={() => body(api.GET("/api/v1/settings/backups"))}
        save={(values) => api.PATCH("/api/v1/settings/backups", { body: values }).then(() => refresh("backups"))}
      >
        <Form.Item name="every_hours" label={t("backups.every")} extra={t("backups.everyText")}>
          <NumberInput min={1} max={8760} precision={0} placeholder={t("backups.never")} />
        </Form.Item>
        <Form.Item name="keep" label={t("backups.keep")} extra={t("backups.keepText")}>
          <NumberInput min={1} max={1000} precision={0} />
        </Form.Item>
      </SettingsForm>
      {query.data && <Restoring status={query.data} />}
    </>
  );
}
