import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { formatMoment } from "../i18n/times";
import { AtOnce } from "../ui/AtOnce";
import { keepContainer } from "./queries";

export function KeepButton({ id }: { id: string }) {
  const { t } = useTranslation();
  return (
    <AtOnce size="small" action={() => keepContainer(id)}>
      {t("load.keep")}
    </AtOnce>
  );
}

export function IdleWarning({ container: { id, idle_stop_at, kept_until } }: { container: Container }) {
  const { t } = useTranslation();
  const kept = kept_until && Date.parse(kept_until) > Date.now() && kept_until;
  if (!idle_stop_at) return kept && <p className="quiet">{t("load.kept", { time: formatMoment(kept) })}</p>;
  return (
    <Alert
      type="warning"
      showIcon
      title={t("load.idle", { time: formatMoment(idle_stop_at) })}
      action={<KeepButton id={id} />}
    />
  );
}
