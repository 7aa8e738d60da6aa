import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { formatTime } from "../i18n/format";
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
  if (!idle_stop_at) return kept && <Alert type="info" showIcon title={t("load.kept", { time: formatTime(kept) })} />;
  return (
    <Alert
      type="warning"
      showIcon
      title={t("load.idle", { time: formatTime(idle_stop_at) })}
      action={<KeepButton id={id} />}
    />
  );
}
