import { useMutation, useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { formatTime } from "../i18n/format";
import { AtOnce } from "../ui/AtOnce";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Refusal } from "../ui/Refusal";
import { endFeed, feedQuery, renewFeed } from "./queries";

export function FeedDialog() {
  const { t } = useTranslation();
  const { data: feed } = useQuery(feedQuery);
  const renew = useMutation({ mutationFn: renewFeed });
  const since = feed?.created_at;
  return (
    <Dialog title={t("bookings.feed.title")} width={560}>
      <p>{t("bookings.feed.intro")}</p>
      {renew.data ? (
        <>
          <CopyLine text={renew.data.url} />
          <p className="quiet">{t("bookings.feed.once")}</p>
        </>
      ) : (
        since && <p className="quiet">{t("bookings.feed.present", { time: formatTime(since) })}</p>
      )}
      <Refusal error={renew.error} />
      <DialogButtons>
        {since && !renew.data && (
          <AtOnce danger action={endFeed}>
            {t("bookings.feed.end")}
          </AtOnce>
        )}
        <Button onClick={closeDialog}>{t("ui.close")}</Button>
        {!renew.data && (
          <Button type="primary" disabled={!feed} loading={renew.isPending} onClick={() => renew.mutate()}>
            {since ? t("bookings.feed.renew") : t("bookings.feed.make")}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}
