import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { AtOnce } from "../ui/AtOnce";
import { Retry } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { changeClass, readinessQuery } from "./queries";

export function Readiness({ id, quietIfReady }: { id: string; quietIfReady: boolean }) {
  const { t } = useTranslation();
  const { data, error, refetch } = useQuery(readinessQuery(id));
  const book = useMutation({ mutationFn: (gpus: number) => changeClass(id, { gpus }) });
  if (!data)
    return (
      error && (
        <Alert
          className="aside-failed"
          type="error"
          showIcon
          title={error.message}
          action={<Retry refetch={refetch} />}
        />
      )
    );
  const { ready, summary, findings, lesson, gpus_needed } = data;
  const waits = findings.some(({ code }) => code === "others-leaving");
  if (ready && quietIfReady && !waits) return null;
  const mayBook = lesson && lesson.gpus < gpus_needed && Date.parse(lesson.holds_from) > Date.now();
  return (
    <>
      <Alert
        className="readiness"
        showIcon
        type={ready ? (waits ? "warning" : "success") : "error"}
        title={translated(summary)}
        description={
          findings.length > 0 && (
            <ul>
              {findings.map(({ detail }) => (
                <li key={detail}>{translated(detail)}</li>
              ))}
            </ul>
          )
        }
        action={
          <div className="inline">
            {mayBook && (
              <Button type="primary" size="small" loading={book.isPending} onClick={() => book.mutate(gpus_needed)}>
                {t("classes.readiness.book", { count: gpus_needed })}
              </Button>
            )}
            <AtOnce size="small" action={() => refetch()}>
              {t("classes.readiness.again")}
            </AtOnce>
          </div>
        }
      />
      {!ready && <Refusal error={book.error} />}
    </>
  );
}
