import { Button, Progress } from "antd";
import { useTranslation } from "react-i18next";
import { formatCount, formatFileBytes } from "../i18n/format";
import { IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import type { Place } from "./place";
import { uploads } from "./uploads";

export function UploadList({ place }: { place: Place }) {
  const { t } = useTranslation();
  return uploads
    .use()
    .filter((upload) => upload.place === place)
    .map((upload) => (
      <section key={upload.id} className="panel upload" aria-label={upload.title}>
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
          aria-label={upload.title}
          size="small"
          showInfo={false}
          status={upload.state === "failed" ? "exception" : "normal"}
          percent={(100 * upload.doneBytes) / (upload.totalBytes || 1)}
        />
        {upload.state !== "sending" && (
          <span role="alert">{upload.state === "failed" ? upload.why : t("files.upload.waiting")}</span>
        )}
      </section>
    ));
}
