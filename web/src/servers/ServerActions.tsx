import { Form, Input } from "antd";
import { t } from "i18next";
import { memo } from "react";
import { Link } from "react-router";
import { isCluster } from "../pools/queries";
import { PowerMenu } from "../power/PowerMenu";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { ClearImagesAction } from "./ClearImages";
import { deleteServer, renameServer, type Server } from "./queries";

type Props = ActionProps & { server: Server };

export function EditServer({ server: { id, name }, ...look }: Props) {
  const edit = () =>
    openDialog(
      <FormDialog
        title={t("servers.edit.title", { name })}
        verb={t("ui.save")}
        initialValues={{ name }}
        action={(values: { name: string }) => renameServer(id, values.name)}
      >
        <Form.Item name="name" label={t("servers.column.name")} rules={[{ required: true, whitespace: true }]}>
          <Input data-autofocus autoComplete="off" />
        </Form.Item>
      </FormDialog>,
    );
  return (
    useSession().can("server.rename") && (
      <Action {...look} onClick={edit}>
        {t("servers.edit.verb")}
      </Action>
    )
  );
}

export function DeleteServer({ server: { id, name, status }, onDeleted, ...look }: Props & { onDeleted?: () => void }) {
  const confirm = () =>
    openDialog(
      <Confirm
        title={t("servers.delete.title", { name })}
        verb={t("ui.delete")}
        action={() => deleteServer(id).then(onDeleted)}
      >
        {t("servers.delete.cost")}
      </Confirm>,
    );
  return (
    useSession().can("server.delete") && (
      <Action {...look} danger blockedBy={status === "online" && t("servers.delete.blocked")} onClick={confirm}>
        {t("ui.delete")}
      </Action>
    )
  );
}

type RowProps = { server: Server; withImages: boolean };

const FIGURES: string[] = ["cpu_percent", "memory_percent", "last_online_at", "gpus"] satisfies (keyof Server)[];

/** No figure changes the buttons, and the figures change each second. */
const differsOnlyInFigures = (before: RowProps, now: RowProps) =>
  before.withImages === now.withImages &&
  Object.entries(before.server).every(
    ([key, value]) => FIGURES.includes(key) || value === now.server[key as keyof Server],
  );

export const RowActions = memo(function RowActions({ server, withImages }: RowProps) {
  const hasAgent = !isCluster(server.pool_id);
  return (
    <div className="actions">
      {withImages && hasAgent && <ClearImagesAction plain server={server} />}
      <Link className="row-action" to={`/servers/${server.id}`}>
        {t("servers.viewDetails")}
      </Link>
      {hasAgent && <PowerMenu plain servers={[server]} />}
      <EditServer plain server={server} />
      {hasAgent && <DeleteServer plain server={server} />}
    </div>
  );
}, differsOnlyInFigures);
