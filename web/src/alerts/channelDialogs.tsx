import { Checkbox, Form, Input } from "antd";
import { Fragment } from "react";
import { useTranslation } from "react-i18next";
import { Confirm } from "../ui/Confirm";
import { FormDialog } from "../ui/FormDialog";
import { VERBATIM } from "../ui/keyboard";
import { addChannel, type Channel, changeChannel, deleteChannel, KINDS, type NewChannel } from "./queries";

const EXAMPLES = [
  ["mail", "mailtos://user:password@example.org?to=ops@example.org"],
  ["chat", "https://hooks.slack.com/services/T000/B000/XXXX"],
  ["webhook", "jsons://example.org/alerts"],
] as const;

export function ChannelDialog({ channel }: { channel?: Channel }) {
  const { t } = useTranslation();
  const examples = (
    <>
      {t("alerts.channels.urlText")}
      <dl className="url-examples">
        {EXAMPLES.map(([service, url]) => (
          <Fragment key={service}>
            <dt>{t(`alerts.channels.${service}`)}</dt>
            <dd className="mono">{url}</dd>
          </Fragment>
        ))}
      </dl>
    </>
  );
  return (
    <FormDialog<NewChannel>
      title={channel ? t("alerts.channels.editTitle", { name: channel.name }) : t("alerts.channels.add")}
      verb={channel ? t("ui.save") : t("alerts.channels.add")}
      doneText={channel ? undefined : t("alerts.channels.added")}
      width={560}
      initialValues={{ name: channel?.name, kinds: channel?.kinds ?? KINDS }}
      action={(values) => (channel ? changeChannel(channel.id, values) : addChannel(values))}
    >
      <Form.Item name="name" label={t("alerts.channels.name")} rules={[{ required: true, whitespace: true }]}>
        <Input data-autofocus autoComplete="off" />
      </Form.Item>
      <Form.Item name="url" label={t("alerts.channels.url")} extra={examples} rules={[{ required: !channel }]}>
        <Input {...VERBATIM} placeholder={channel && t("alerts.channels.urlKept")} />
      </Form.Item>
      <Form.Item
        name="kinds"
        required={false} // or the group would get `aria-required`, which only a field may have
        label={t("alerts.channels.kinds")}
        rules={[{ required: true, message: t("alerts.channels.chooseKind") }]}
      >
        <Checkbox.Group
          className="alert-kinds"
          options={KINDS.map((value) => ({ value, label: t(`alerts.kind.${value}`) }))}
        />
      </Form.Item>
    </FormDialog>
  );
}

export function DeleteChannel({ channel: { id, name } }: { channel: Channel }) {
  const { t } = useTranslation();
  return (
    <Confirm title={t("alerts.channels.deleteTitle", { name })} verb={t("ui.delete")} action={() => deleteChannel(id)}>
      {t("alerts.channels.deleteCost")}
    </Confirm>
  );
}
