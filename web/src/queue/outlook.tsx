import { Alert } from "antd";
import { t } from "i18next";
import { translated } from "../i18n/sentences";
import { formatMoment } from "../i18n/times";

type Outlook = { reason: string | null; estimated_start?: string | null; no_estimate_reason?: string | null };

const SOON_MS = 60_000;

export const about = (time: string) =>
  Date.parse(time) - Date.now() < SOON_MS ? t("queue.shortly") : t("queue.atAbout", { time: formatMoment(time) });

/** Nothing where that cannot be known, so a list has room for the reason. */
export const likelyStart = ({ estimated_start }: Outlook) =>
  estimated_start ? t("queue.likely", { when: about(estimated_start) }) : null;

/** Why work is in its state and, while it waits, until when. */
export function ReasonAlert({ work, failed }: { work: Outlook; failed: boolean }) {
  const start = likelyStart(work) ?? (work.no_estimate_reason && t("queue.startUnknown"));
  if (!work.reason && !start) return null;
  const title = (
    <>
      {translated(work.reason)} {start && <b>{start}</b>} {translated(work.no_estimate_reason)}
    </>
  );
  return <Alert type={failed ? "error" : "info"} showIcon title={title} />;
}
