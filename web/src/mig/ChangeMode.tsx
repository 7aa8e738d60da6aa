import { useMutation } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import type { Server } from "../servers/queries";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Refusal } from "../ui/Refusal";
import { type GpuMig, setMigMode } from "./queries";

export function ChangeMode({ server, gpu, to }: { server: Server; gpu: GpuMig; to: "on" | "off" }) {
  const { t } = useTranslation();
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: () => setMigMode(server.id, gpu.gpu_uuid, to === "on"),
  });
  return (
    <Dialog title={t(`mig.ask.${to}`, { ordinal: gpu.ordinal, name: server.name })} width={520}>
      {data ? (
        <Alert type={data.outcome === "done" ? "success" : "warning"} showIcon title={translated(data.detail)} />
      ) : (
        <p>{t(`mig.cost.${to}`)}</p>
      )}
      {data?.command && <CopyLine text={data.command} />}
      <Refusal error={error} />
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {data ? t("ui.close") : t("ui.cancel")}
        </Button>
        {!data && (
          <Button type="primary" loading={isPending} onClick={() => mutate()}>
            {t(`mig.turn.${to}`)}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}
