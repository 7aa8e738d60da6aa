import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button, Form, Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { PickButton } from "../files/PickButton";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";
import { addKey, deleteKey, keysQuery, type SshKey } from "./queries";
import "../ui/parts.css";

function KeyRows({ keys }: { keys: SshKey[] }) {
  const { t } = useTranslation();
  // Asked here, since a confirmation of its own would take this dialog's place.
  const [doomed, setDoomed] = useState<SshKey>();
  const { mutate, error } = useMutation({ mutationFn: deleteKey, onSuccess: () => setDoomed(undefined) });
  const columns: Column<SshKey>[] = [
    { key: "name", title: t("ssh.name"), width: "26%", cell: ({ name }) => <Clip text={name} /> },
    { key: "print", title: t("ssh.fingerprint"), cell: (key) => <Clip className="mono" text={key.fingerprint} /> },
    {
      key: "used",
      title: t("ssh.lastUsed"),
      width: "20%",
      cell: ({ used_at }) => (used_at ? <Age time={used_at} /> : t("ssh.never")),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 80,
      end: true,
      cell: (key) => (
        <Button {...IN_ROW} danger onClick={() => setDoomed(key)}>
          {t("ui.delete")}
        </Button>
      ),
    },
  ];
  if (keys.length === 0) return <p className="quiet">{t("ssh.noKeys")}</p>;
  return (
    <>
      <SmallTable label={t("ssh.keys")} rows={keys} columns={columns} rowKey={({ id }) => id} />
      {doomed && (
        <Alert
          key={doomed.id}
          type="warning"
          showIcon
          title={t("ssh.deleteAsk", { name: doomed.name })}
          action={
            <div className="inline">
              <Button size="small" autoFocus onClick={() => setDoomed(undefined)}>
                {t("ui.cancel")}
              </Button>
              <Button size="small" type="primary" danger onClick={() => mutate(doomed.id)}>
                {t("ui.delete")}
              </Button>
            </div>
          }
        />
      )}
      <Refusal error={error} />
    </>
  );
}

export function SshKeys() {
  const { t } = useTranslation();
  const [text, setText] = useState("");

  const { mutate, error, isPending } = useMutation({ mutationFn: addKey, onSuccess: () => setText("") });
  return (
    <Dialog title={t("ssh.keys")} width={680}>
      <Loaded query={useQuery(keysQuery)}>{(keys) => <KeyRows keys={keys} />}</Loaded>
      <Form layout="vertical" onFinish={() => isPending || mutate(text)}>
        <Form.Item label={t("ssh.publicKey")} htmlFor="public-key" extra={t("ssh.publicKeyText")}>
          <Input.TextArea
            id="public-key"
            className="mono"
            data-autofocus
            rows={3}
            spellCheck={false}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
        </Form.Item>

        <div className="stack">
          <Refusal error={error} />
          <DialogButtons>
            <Button onClick={closeDialog}>{t("ui.close")}</Button>
            <PickButton multiple={false} onPicked={({ files: [picked] }) => picked && mutate(picked.file)}>
              {t("ssh.chooseFile")}
            </PickButton>
            <Button type="primary" htmlType="submit" loading={isPending}>
              {t("ssh.add")}
            </Button>
          </DialogButtons>
        </div>
      </Form>
    </Dialog>
  );
}
