import { BellOutlined, CheckCircleFilled, WarningFilled } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { HistoryAction } from "../log/History";
import { Action, IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { openDialog } from "../ui/Dialogs";
import { AddButton, Listing } from "../ui/Listing";
import { Status } from "../ui/Status";
import { ChannelDialog, DeleteChannel } from "./channelDialogs";
import { type Channel, channelsQuery, KINDS, testChannel } from "./queries";
import "./alerts.css";

function LastMessage({ channel: { last_error_at, last_sent_at } }: { channel: Channel }) {
  const { t } = useTranslation();
  const time = last_error_at ?? last_sent_at;
  if (!time) return <span className="quiet">{t("alerts.channels.unused")}</span>;
  return (
    <Status tone={last_error_at ? "bad" : "good"} icon={last_error_at ? WarningFilled : CheckCircleFilled}>
      {last_error_at ? t("alerts.channels.failed") : t("alerts.channels.delivered")} <Age time={time} />
    </Status>
  );
}

function Row({ channel }: { channel: Channel }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const { id, name, service, kinds, last_error } = channel;
  const test = useMutation({
    mutationFn: () => testChannel(id),
    onSuccess: () => void message.success(t("alerts.channels.testSent", { name })),
    onError: (error) => void message.error(error.message),
  });
  return (
    <li>
      <div className="channel-name">
        <div className="inline">
          <span className="row-name">{name}</span>
          <span className="badge">{service}</span>
        </div>
        <p className="quiet">
          {kinds.length === KINDS.length
            ? t("alerts.channels.everyKind")
            : kinds.map((kind) => t(`alerts.kind.${kind}`)).join(" · ")}
        </p>
      </div>
      <LastMessage channel={channel} />
      <div className="actions push">
        <Action {...IN_ROW} loading={test.isPending} onClick={() => test.mutate()}>
          {t("alerts.channels.test")}
        </Action>
        <Action {...IN_ROW} onClick={() => openDialog(<ChannelDialog channel={channel} />)}>
          {t("alerts.channels.edit")}
        </Action>
        <Action {...IN_ROW} danger onClick={() => openDialog(<DeleteChannel channel={channel} />)}>
          {t("ui.delete")}
        </Action>
        <HistoryAction title={channel.name} about={channel.id} />
      </div>
      {last_error && <p data-tone="bad">{translated(last_error)}</p>}
    </li>
  );
}

export function AlertChannels() {
  const { t } = useTranslation();
  return (
    <Listing
      query={useQuery(channelsQuery)}
      icon={BellOutlined}
      emptyTitle={t("alerts.channels.empty")}
      intro={t("alerts.channels.intro")}
      add={<AddButton dialog={<ChannelDialog />}>{t("alerts.channels.add")}</AddButton>}
    >
      {(channels) => (
        <ul className="panel rows channels" aria-label={t("alerts.channels.label")}>
          {channels.map((channel) => (
            <Row key={channel.id} channel={channel} />
          ))}
        </ul>
      )}
    </Listing>
  );
}
