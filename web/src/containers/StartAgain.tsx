import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { type HomeChoice, HomeFields } from "../homes/HomeFields";
import { offerMove } from "../homes/MoveHomeOffer";
import { isCluster } from "../pools/queries";
import { StartPreview } from "../queue/StartPreview";
import { useSession } from "../session/useSession";
import { FormDialog } from "../ui/FormDialog";
import { MoreFields } from "../ui/MoreFields";
import { HostFields, hostOf, type Limits, limitsOf, TimeLimitField } from "./limits";
import { type Container, startContainer } from "./queries";
import { requestOf, type Size, SizeFields, sizeOf } from "./SizeFields";
import { typedDuration } from "./typed";

type Values = Size & Limits & HomeChoice & { wait: boolean };

/** A stopped container starts as it was, or at another size. */
export function StartAgain({ container }: { container: Container }) {
  const { t } = useTranslation();
  const { user } = useSession();
  const { id, name, image, project_id, server_name, assigned_server_id, gpu_models, home, root } = container;
  const size = sizeOf({ ...container, model: gpu_models[0] });
  const limits = { ...hostOf(container), time_limit: typedDuration(container.time_limit_s) };

  function setupOf(values: Values) {
    // A field that is left out would stay as it was, so an emptied one is sent as null.
    const { cpus = null, memory_mib = null, time_limit_s = null } = limitsOf(values);
    const models = values.model === size.model && { gpu_models };
    return { ...requestOf(values), ...models, cpus, memory_mib, time_limit_s, home: values.home };
  }
  // A pod leaves nothing on its node, so it can start on any of its pool.
  const inCluster = isCluster(container.assigned_pool_id);
  const tiedTo = inCluster ? null : assigned_server_id;
  const [server_id, pool_id] = [
    tiedTo ?? container.server_id,
    inCluster ? container.assigned_pool_id : container.pool_id,
  ];
  const draftOf = (values: Values) => ({ ...setupOf(values), image, project_id, server_id, pool_id });

  return (
    <FormDialog<Values>
      title={t("containers.startTitle", { name })}
      verb={t("containers.start")}
      width={580}
      initialValues={{ ...size, ...limits, home, root, wait: false }}
      remedy={offerMove(container.owner)}
      action={(values) => startContainer(id, { ...setupOf(values), root: values.root, wait: values.wait })}
    >
      {inCluster && <Form.Item>{t("pools.startText", { name: container.pool_name })}</Form.Item>}
      {!inCluster && server_name && <Form.Item>{t("containers.startText", { server: server_name })}</Form.Item>}
      <SizeFields onlyServerId={tiedTo} onlyPoolId={pool_id} focused />
      <TimeLimitField />
      <MoreFields>
        <HomeFields wasRoot={root} placed={!!assigned_server_id} />
        <HostFields />
      </MoreFields>
      {/* A preview is of the asker's own turn and quota. */}
      {container.owner === user.username && <StartPreview kind="container" draftOf={draftOf} />}
      <Form.Item name="wait" valuePropName="checked">
        <Checkbox>{t("containers.form.wait")}</Checkbox>
      </Form.Item>
    </FormDialog>
  );
}
