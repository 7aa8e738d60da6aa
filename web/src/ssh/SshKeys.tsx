import { useMutation, useQuery } from "@tanstack/react-query";
import { Button, Form, Input, Popconfirm } from "antd";
import { useRef, useState } from "react";
import { useTranslation } from "react-i18next";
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
  const { mutate, error } = useMutation({ mutationFn: deleteKey });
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
      cell: ({ id, name }) => (
        <Popconfirm
          title={t("ssh.deleteAsk", { name })}
          okText={t("ui.delete")}
          cancelText={t("ui.cancel")}
          okButtonProps={{ danger: true }}
          onConfirm={() => mutate(id)}
        >
          <Button {...IN_ROW} danger>
            {t("ui.delete")}
          </Button>
        </Popconfirm>
      ),
    },
  ];
  if (keys.length === 0) return <p className="quiet">{t("ssh.noKeys")}</p>;
  return (
    <>
      <SmallTable label={t("ssh.keys")} rows={keys} columns={columns} rowKey={({ id }) => id} />
      <Refusal error={error} />
    </>
  );
}

export function SshKeys() {
  const { t } = useTranslation();
  const [text, setText] = useState("");
  const chooser = useRef<HTMLInputElement>(null);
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
        <input
          ref={chooser}
          type="file"
          style={{ display: "none" }}
          onChange={({ target }) => {
            if (target.files?.[0]) mutate(target.files[0]);
            target.value = "";
          }}
        />
        <div className="stack">
          <Refusal error={error} />
          <DialogButtons>
            <Button onClick={closeDialog}>{t("ui.close")}</Button>
            <Button onClick={() => chooser.current?.click()}>{t("ssh.chooseFile")}</Button>
            <Button type="primary" htmlType="submit" loading={isPending}>
              {t("ssh.add")}
            </Button>
          </DialogButtons>
        </div>
      </Form>
    </Dialog>
  );
}
