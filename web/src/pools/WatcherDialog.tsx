import { useQuery } from "@tanstack/react-query";
import { Button, Form, Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { VERBATIM } from "../ui/keyboard";
import { Refusal } from "../ui/Refusal";
import { useDebounced } from "../ui/useDebounced";
import { Manifest } from "./Manifest";
import { type Pool, watcherQuery } from "./queries";

export function WatcherDialog({ pool: { id, name } }: { pool: Pool }) {
  const { t } = useTranslation();
  const [typed, setTyped] = useState("");
  const image = useDebounced(typed.trim());
  const { data, error } = useQuery({ ...watcherQuery(id, image), enabled: !!image });
  return (
    <Dialog title={t("pools.watcher.title", { name })} width={600}>
      <p>{t("pools.watcher.intro")}</p>
      <Form layout="vertical">
        <Form.Item label={t("pools.watcher.image")} htmlFor="watcher-image" extra={t("pools.watcher.imageText")}>
          <Input
            id="watcher-image"
            data-autofocus
            {...VERBATIM}
            placeholder={t("pools.watcher.imageExample")}
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
          />
        </Form.Item>
        <Manifest fileName="gpuyard-watcher.yaml" text={image === typed.trim() ? data?.manifest : undefined} />
      </Form>
      <Refusal error={error} />
      <DialogButtons>
        <Button onClick={closeDialog}>{t("ui.close")}</Button>
      </DialogButtons>
    </Dialog>
  );
}
