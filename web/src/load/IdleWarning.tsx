import { useMutation } from "@tanstack/react-query";
import { Alert, App, Button } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { formatTime } from "../i18n/format";
import { keepContainer } from "./queries";

export function KeepButton({ id }: { id: string }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const keep = useMutation({
    mutationFn: () => keepContainer(id),
    onError: (error) => void message.error(error.message),
  });
  return (
    <Button size="small" loading={keep.isPending} onClick={() => keep.mutate()}>
      {t("load.keep")}
    </Button>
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
