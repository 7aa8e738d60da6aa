import { WarningFilled } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { formatCount, formatFileBytes } from "../i18n/format";
import { IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { Progress } from "../ui/Progress";
import { Status } from "../ui/Status";
import type { Place } from "./place";
import { uploads } from "./uploads";

export function UploadList({ place }: { place: Place }) {
  const { t } = useTranslation();
  return uploads
    .use()
    .filter((upload) => upload.place === place)
    .map((upload) => (
      <section key={upload.id} className="panel stack upload" aria-label={upload.title}>
        <div className="inline">
          <Clip text={upload.title} />
          <span className="quiet push">
            {t("files.upload.progress", {
              done: formatFileBytes(upload.doneBytes),
              total: formatFileBytes(upload.totalBytes),
              doneFiles: formatCount(upload.doneFiles),
              count: upload.totalFiles,
            })}
          </span>
          {upload.state === "failed" && (
            <Button size="small" onClick={() => upload.start()}>
              {t("ui.retry")}
            </Button>
          )}
          <Button {...IN_ROW} onClick={() => upload.cancel()}>
            {t("ui.cancel")}
          </Button>
        </div>
        <Progress
          label={upload.title}
          done={upload.doneBytes}
          total={upload.totalBytes}
          tone={upload.state === "failed" ? "bad" : "accent"}
        >
          {null}
        </Progress>
        {upload.state !== "sending" && (
          <div role="alert">
            <Status tone={upload.state === "failed" ? "bad" : "warning"} icon={WarningFilled}>
              {upload.state === "failed" ? upload.why : t("files.upload.waiting")}
            </Status>
          </div>
        )}
      </section>
    ));
}
