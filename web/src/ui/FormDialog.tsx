import { useMutation } from "@tanstack/react-query";
import { App, Button, Form, type FormInstance } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { closeDialog, Dialog, DialogButtons } from "./Dialogs";
import { Refusal } from "./Refusal";

type Props<Values> = {
  title: string;
  verb: string;
  danger?: boolean;
  action: (values: Values) => Promise<unknown>;
  /** Said afterwards, where the page itself would show no change. */
  doneText?: string;
  initialValues?: Partial<Values>;
  form?: FormInstance<Values>;
  width?: number;
  /** Shown beneath a refusal, as a way out of it. */
  remedy?: (error: Error, submitAgain: () => void) => ReactNode;
  children: ReactNode;
};

/** A form that closes when its action succeeds. A refusal is shown beneath what was typed. */
export function FormDialog<Values>(props: Props<Values>) {
  const { title, verb, danger, action, doneText, initialValues, form, width = 460, remedy, children } = props;
  const { t } = useTranslation();
  const { message } = App.useApp();
  const { mutate, error, isPending, variables } = useMutation({ mutationFn: action });
  function onSuccess() {
    if (doneText) message.success(doneText);
    closeDialog();
  }
  return (
    <Dialog title={title} width={width}>
      <Form<Values>
        name="dialog"
        form={form}
        layout="vertical"
        initialValues={initialValues}
        onFinish={(values) => isPending || mutate(values, { onSuccess })}
      >
        {children}
        <div className="stack form-end">
          <Refusal error={error} />
          {error && remedy?.(error, () => mutate(variables as Values, { onSuccess }))}
          <DialogButtons>
            <Button data-autofocus onClick={closeDialog}>
              {t("ui.cancel")}
            </Button>
            <Button type="primary" htmlType="submit" danger={danger} loading={isPending}>
              {verb}
            </Button>
          </DialogButtons>
        </div>
      </Form>
    </Dialog>
  );
}
