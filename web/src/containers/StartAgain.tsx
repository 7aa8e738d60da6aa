import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { FormDialog } from "../ui/FormDialog";
import { type Container, startContainer } from "./queries";
import { requestOf, type Size, SizeFields, sizeOf } from "./SizeFields";

/** A stopped container starts as it was, or at another size. */
export function StartAgain({ container }: { container: Container }) {
  const { t } = useTranslation();
  const { id, name, server_name, gpu_models } = container;
  const size = sizeOf({ ...container, model: gpu_models[0] });
  return (
    <FormDialog<Size & { wait: boolean }>
      title={t("containers.startTitle", { name })}
      verb={t("containers.start")}
      width={580}
      initialValues={{ ...size, wait: false }}
      action={({ wait, ...chosen }) =>
        startContainer(id, { ...requestOf(chosen), ...(chosen.model === size.model && { gpu_models }), wait })
      }
    >
      {server_name && <Form.Item>{t("containers.startText", { server: server_name })}</Form.Item>}
      <SizeFields onlyServerId={container.assigned_server_id} />
      <Form.Item name="wait" valuePropName="checked">
        <Checkbox>{t("containers.form.wait")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}
