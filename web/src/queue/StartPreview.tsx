import { CheckCircleFilled, ClockCircleOutlined, WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Form } from "antd";
import { useTranslation } from "react-i18next";
import type { Schemas } from "../api/client";
import { hostOf } from "../containers/limits";
import { sizeOf } from "../containers/SizeFields";
import { typedDuration } from "../containers/typed";
import { translated, translatedPhrase } from "../i18n/sentences";
import { formatMoment } from "../i18n/times";
import { FormOutlook } from "../ui/FormOutlook";
import { Status } from "../ui/Status";
import { useDebounced } from "../ui/useDebounced";
import { about, likelyStart } from "./outlook";
import { type Draft, type Kind, type Offer, previewQuery } from "./queries";

type Props<Values> = {
  kind: Kind;
  /** It throws while a field cannot be read. */
  draftOf: (values: Values) => Draft;
  /** For work that a schedule starts: the queue of now says nothing of then. */
  later?: boolean;
};

function Verdict({ preview, later }: { preview: Schemas["Preview"]; later?: boolean }) {
  const { t } = useTranslation();
  if (preview.possible && (later || preview.starts_now))
    return (
      <>
        <Status tone="good" icon={CheckCircleFilled}>
          {later ? t("queue.preview.fits") : t("queue.preview.now")}
        </Status>
        {!later && preview.must_leave_at && (
          <p data-tone="warning">{t("queue.preview.mustLeave", { time: formatMoment(preview.must_leave_at) })}</p>
        )}
      </>
    );
  return (
    <>
      {preview.possible ? (
        <Status tone="accent" icon={ClockCircleOutlined}>
          {preview.estimated_start ? likelyStart(preview) : t("queue.preview.waits")}
        </Status>
      ) : (
        <Status tone="bad" icon={WarningFilled}>
          {t("queue.preview.never")}
        </Status>
      )}
      <p className="quiet">
        {translated(preview.reason)} {preview.possible && translated(preview.no_estimate_reason)}
      </p>
    </>
  );
}

function Offers({ title, offers }: { title: string; offers: Offer[] }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance();
  function take({ size }: Offer) {
    const { server_id, ...gpus } = sizeOf({ ...size, model: size.gpu_models[0] });
    form.setFieldsValue({
      ...gpus,
      ...hostOf(size),
      servers: size.servers,
      time_limit: typedDuration(size.time_limit_s),
    });
  }
  const when = ({ starts_now, estimated_start }: Offer) =>
    starts_now ? t("queue.now") : estimated_start ? about(estimated_start) : t("queue.preview.afterWait");
  if (offers.length === 0) return null;
  return (
    <div className="inline">
      <span className="quiet">{title}</span>
      {offers.map((offer) => (
        <Button key={JSON.stringify(offer.size)} size="small" onClick={() => take(offer)}>
          {t("queue.preview.offer", { size: translatedPhrase(offer.label), when: when(offer) })}
        </Button>
      ))}
    </div>
  );
}

/** In a form with `SizeFields`: when it would start, and what would start sooner. */
export function StartPreview<Values>({ kind, draftOf, later }: Props<Values>) {
  const { t } = useTranslation();
  const typed = Form.useWatch(
    (values: Values) => {
      try {
        return JSON.stringify(draftOf(values));
      } catch {
        return ""; // the field itself says what is wrong
      }
    },
    { form: Form.useFormInstance(), preserve: true },
  );
  const asked = useDebounced(typed ?? "");
  const { data, error, isPlaceholderData } = useQuery(previewQuery(kind, asked));
  return (
    <FormOutlook stale={isPlaceholderData || asked !== typed}>
      {typed === "" || error || !data ? (
        <p className="quiet">
          {typed === "" ? t("queue.preview.unreadable") : (error?.message ?? t("queue.preview.asking"))}
        </p>
      ) : (
        <>
          <Verdict preview={data} later={later} />
          {data.nearest && <Offers title={t("queue.preview.nearest")} offers={[data.nearest]} />}
          {!later && <Offers title={t("queue.preview.sooner")} offers={data.sooner} />}
        </>
      )}
    </FormOutlook>
  );
}
