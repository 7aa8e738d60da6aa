import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { type HomeChoice, HomeFields } from "../homes/HomeFields";
import { offerMove } from "../homes/MoveHomeOffer";
import { FormDialog } from "../ui/FormDialog";
import { type Container, startContainer } from "./queries";
import { requestOf, type Size, SizeFields, sizeOf } from "./SizeFields";

/** A stopped container starts as it was, or at another size. */
export function StartAgain({ container }: { container: Container }) {
  const { t } = useTranslation();
  const { id, name, server_name, gpu_models, home, root } = container;
  const size = sizeOf({ ...container, model: gpu_models[0] });
  return (
    <FormDialog<Size & HomeChoice & { wait: boolean }>
      title={t("containers.startTitle", { name })}
      verb={t("containers.start")}
      width={580}
      initialValues={{ ...size, home, root, wait: false }}
      remedy={offerMove(container.owner)}
      action={({ wait, home, root, ...chosen }) =>
        startContainer(id, {
          ...requestOf(chosen),
          ...(chosen.model === size.model && { gpu_models }),
          home,
          root,
          wait,
        })
      }
    >
      {server_name && <Form.Item>{t("containers.startText", { server: server_name })}</Form.Item>}
      <SizeFields onlyServerId={container.assigned_server_id} />
      <HomeFields wasRoot={root} />
      <Form.Item name="wait" valuePropName="checked">
        <Checkbox>{t("containers.form.wait")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}
