import { useMutation } from "@tanstack/react-query";
import { Button } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { closeDialog, Dialog, DialogButtons } from "./Dialogs";
import { Refusal } from "./Refusal";

type Props = {
  /** Names the target. */
  title: string;
  verb: string;
  /** For the way back, where the verb itself is to cancel. */
  backText?: string;
  action: () => Promise<unknown>;
  /** Names the cost. */
  children: ReactNode;
};

export function Confirm({ title, verb, backText, action, children }: Props) {
  const { t } = useTranslation();
  const { mutate, error, isPending } = useMutation({ mutationFn: action });
  return (
    <Dialog title={title}>
      <p>{children}</p>
      <Refusal error={error} />
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {backText ?? t("ui.cancel")}
        </Button>
        <Button type="primary" danger loading={isPending} onClick={() => mutate(undefined, { onSuccess: closeDialog })}>
          {verb}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}
