import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { formatSpan } from "../i18n/times";
import { HistoryAction } from "../log/History";
import { Action } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Confirm } from "../ui/Confirm";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { Fact, Facts } from "../ui/Facts";
import { BookingForm } from "./BookingForm";
import { cancelBooking, getBooking, type Occurrence, setSkipped } from "./queries";

function Actions({ occurrence }: { occurrence: Occurrence }) {
  const { t } = useTranslation();
  const { booking_id: id, name, holder, state, weekly, for_class, holds_from, ends_at } = occurrence;
  const ended = Date.parse(ends_at) <= Date.now();
  const begun = Date.parse(holds_from) <= Date.now();
  const cancel = () =>
    openDialog(
      <Confirm
        title={t("bookings.cancelTitle", { name })}
        verb={t("bookings.cancel")}
        backText={t("bookings.keep")}
        action={() => cancelBooking(id)}
      >
        {weekly ? t("bookings.cancelWeeklyCost", { holder }) : t("bookings.cancelCost", { holder })}
      </Confirm>,
    );
  const skip = (skipped: boolean) => () => setSkipped(occurrence, skipped).then(closeDialog);
  const history = <HistoryAction title={name} about={id} inHeader />;
  if (ended && !weekly) return <DialogButtons>{history}</DialogButtons>;
  return (
    <DialogButtons>
      {history}
      {!ended && state !== "booked" && <AtOnce action={skip(false)}>{t("bookings.bookAgain")}</AtOnce>}
      {!ended && state === "booked" && weekly && (
        <AtOnce action={skip(true)}>{begun ? t("bookings.endNow") : t("bookings.skip")}</AtOnce>
      )}
      <AtOnce
        blockedBy={(for_class && t("bookings.inClass")) || (begun && !weekly && t("bookings.begun"))}
        action={async () => openDialog(<BookingForm booking={await getBooking(id)} />)}
      >
        {t("ui.edit")}
      </AtOnce>
      <Action danger onClick={cancel}>
        {t("bookings.cancel")}
      </Action>
    </DialogButtons>
  );
}

export function OccurrenceDialog({ occurrence }: { occurrence: Occurrence }) {
  const { t } = useTranslation();
  const { name, holder, starts_at, ends_at, weekly, state, servers, problem, may_change } = occurrence;
  return (
    <Dialog title={name} width={560}>
      {problem && <Alert type="warning" showIcon title={translated(problem)} />}
      <Facts>
        <Fact label={t("bookings.field.when")} wide>
          {formatSpan(starts_at, ends_at)} {weekly && <span className="badge">{t("bookings.weekly")}</span>}
        </Fact>
        <Fact label={t("bookings.field.holder")}>{holder}</Fact>
        <Fact label={t("containers.field.gpus")} wide>
          {servers.map(({ server_id, server_name, gpu_uuids }) => (
            <div key={server_id} title={gpu_uuids.join("\n")}>
              {t("bookings.ofServer", { count: gpu_uuids.length, server: server_name ?? t("bookings.deletedServer") })}
            </div>
          ))}
        </Fact>
        <Fact label={t("bookings.field.state")}>{t(`bookings.state.${state}`)}</Fact>
      </Facts>
      {may_change && <Actions occurrence={occurrence} />}
    </Dialog>
  );
}
