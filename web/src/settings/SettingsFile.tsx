import { DownloadOutlined, UploadOutlined } from "@ant-design/icons";
import { useMutation } from "@tanstack/react-query";
import { Alert, Button, Checkbox } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { cache } from "../api/cache";
import { api, body, type Schemas } from "../api/client";
import { saveAnswer } from "../api/save";
import { withFile } from "../api/upload";
import { translated } from "../i18n/sentences";
import { AtOnce } from "../ui/AtOnce";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { FileDrop } from "../ui/FileDrop";
import { SCROLLS } from "../ui/keyboard";
import { Refusal } from "../ui/Refusal";
import { SmallTable } from "../ui/SmallTable";
import { SettingsPanel } from "./SettingsForm";
import "./settings.css";

type Asked = { file: File; prune: boolean; dry_run: boolean };

const applyFile = async ({ file, ...query }: Asked) =>
  body(api.POST("/api/v1/settings/file", { params: { query }, ...withFile(file) }));

const download = () => saveAnswer(api.GET("/api/v1/settings/file", { parseAs: "blob" }));

function Changes({ changes }: { changes: Schemas["SettingsChange"][] }) {
  const { t } = useTranslation();
  return (
    <div className="settings-changes" {...SCROLLS}>
      <SmallTable
        label={t("settings.file.changes")}
        rows={changes}
        rowKey={({ part, name }) => `${part} ${name}`}
        columns={[
          { key: "what", title: t("settings.file.what"), width: "38%", cell: ({ part, name }) => `${part}: ${name}` },
          {
            key: "how",
            title: t("settings.file.how"),
            cell: ({ action, fields }) =>
              action === "change" ? (
                fields.map((field) => (
                  <div key={field.name} className="mono">
                    {`${field.name}: ${JSON.stringify(field.old)} → ${JSON.stringify(field.new)}`}
                  </div>
                ))
              ) : (
                <>
                  <span data-tone={action === "add" ? "good" : "bad"}>{t(`settings.file.action.${action}`)}</span>{" "}
                  <span className="mono quiet">
                    {fields.map((field) => `${field.name}: ${JSON.stringify(field.new)}`).join(", ")}
                  </span>
                </>
              ),
          },
        ]}
      />
    </div>
  );
}

function ApplyFile() {
  const { t } = useTranslation();
  const [prune, setPrune] = useState(false);
  const { mutate, data, error, variables, isPending } = useMutation({
    mutationFn: applyFile,
    // Reset, since a form keeps the values with which it was first drawn.
    onSuccess: (_, { dry_run }) => void (dry_run || cache.resetQueries({ queryKey: ["settings"] })),
  });
  const isDone = data && !variables.dry_run;
  const count = data?.changes.length ?? 0;
  function askPrune(on: boolean) {
    setPrune(on);
    if (variables) mutate({ ...variables, prune: on, dry_run: true });
  }
  return (
    <Dialog title={t("settings.file.apply")} width={760}>
      {isDone ? (
        <Alert type="success" showIcon title={t("settings.file.applied", { count })} />
      ) : (
        <>
          <FileDrop
            title={variables?.file.name ?? t("settings.file.choose")}
            text={t("settings.file.chooseText")}
            onFile={(file) => mutate({ file, prune, dry_run: true })}
          />
          <Checkbox checked={prune} onChange={({ target }) => askPrune(target.checked)}>
            {t("settings.file.prune")}
          </Checkbox>
        </>
      )}
      <Refusal error={error} />
      {data && (count ? <Changes changes={data.changes} /> : <p>{t("settings.file.nothing")}</p>)}
      {data && data.secrets.length > 0 && (
        <Alert
          type="warning"
          showIcon
          title={t("settings.file.secrets")}
          description={data.secrets.map((secret) => <div key={secret}>{translated(secret)}</div>)}
        />
      )}
      <DialogButtons>
        <Button onClick={closeDialog}>{isDone ? t("ui.close") : t("ui.cancel")}</Button>
        {!isDone && variables && (count > 0 || isPending) && (
          <Button
            type="primary"
            danger={data?.changes.some(({ action }) => action === "delete")}
            loading={isPending}
            onClick={() => mutate({ ...variables, dry_run: false })}
          >
            {isPending ? t("settings.file.apply") : t("settings.file.applyChanges", { count })}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}

export function SettingsFile() {
  const { t } = useTranslation();
  return (
    <SettingsPanel title={t("settings.section.file")} intro={t("settings.file.intro")}>
      <div>
        <div className="inline">
          <AtOnce icon={<DownloadOutlined aria-hidden />} action={download}>
            {t("settings.file.export")}
          </AtOnce>
          <Button icon={<UploadOutlined aria-hidden />} onClick={() => openDialog(<ApplyFile />)}>
            {t("settings.file.apply")}
          </Button>
        </div>
      </div>
    </SettingsPanel>
  );
}
