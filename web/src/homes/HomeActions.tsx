import { useQuery } from "@tanstack/react-query";
import { Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import { formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { isCluster } from "../pools/queries";
import { fleetQuery } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import {
  acceptHome,
  cancelMove,
  giveUpHome,
  type Home,
  holdsNothing,
  isMoving,
  measureHome,
  moveHome,
} from "./queries";

function MoveHome({ home }: { home: Home }) {
  const { t } = useTranslation();
  const servers = useQuery(fleetQuery).data ?? [];
  const options = servers
    .filter(({ id, status, pool_id }) => id !== home.server_id && status === "online" && !isCluster(pool_id))
    .map(({ id, name, free_gpu_count: count }) => ({ value: id, label: t("homes.target", { name, count }), count }))
    .sort((one, other) => other.count - one.count);
  const names = formatList(home.stopped_containers);
  return (
    <FormDialog<{ server_id: string }>
      title={t("homes.moveTitle", { owner: home.owner })}
      verb={t("homes.move")}
      action={({ server_id }) => moveHome(home.user_id, server_id)}
    >
      <Form.Item>
        {t("homes.moveCost")} {names && t("homes.stayBehind", { names, server: home.server_name })}
      </Form.Item>
      <Form.Item name="server_id" label={t("homes.moveTo")} rules={[{ required: true }]}>
        <Select showSearch={{ optionFilterProp: "label" }} options={options} notFoundContent={t("homes.noTarget")} />
      </Form.Item>
    </FormDialog>
  );
}

function AcceptHome({ home: { user_id, owner, unrecorded_on } }: { home: Home }) {
  const { t } = useTranslation();
  const options = (useQuery(fleetQuery).data ?? [])
    .filter(({ name }) => unrecorded_on.includes(name))
    .map(({ id, name }) => ({ value: id, label: name }));
  return (
    <FormDialog<{ server_id: string }>
      title={t("homes.acceptTitle", { owner })}
      verb={t("homes.accept")}
      action={({ server_id }) => acceptHome(user_id, server_id)}
    >
      <Form.Item>{t("homes.acceptCost")}</Form.Item>
      <Form.Item name="server_id" label={t("homes.where")} rules={[{ required: true }]}>
        <Select options={options} />
      </Form.Item>
    </FormDialog>
  );
}

export function HomeActions({ home, ...look }: ActionProps & { home: Home }) {
  const { t } = useTranslation();

  const { can } = useSession();
  const { user_id, owner, place, problem, move_refusal } = home;
  const confirmGiveUp = () =>
    openDialog(
      <Confirm title={t("homes.giveUpTitle", { owner })} verb={t("homes.giveUp")} action={() => giveUpHome(user_id)}>
        {translated(problem)} {t("homes.giveUpCost")}
      </Confirm>,
    );
  if (!can("home.move") || holdsNothing(home)) return null;
  if (isMoving(home)) {
    return (
      <AtOnce {...look} action={() => cancelMove(user_id)}>
        {t("homes.cancelMove")}
      </AtOnce>
    );
  }
  return (
    <>
      {home.unrecorded_on.length > 0 && can("home.accept") ? (
        <Action {...look} onClick={() => openDialog(<AcceptHome home={home} />)}>
          {t("homes.accept")}
        </Action>
      ) : (
        <AtOnce {...look} action={() => measureHome(user_id)}>
          {t("homes.measure")}
        </AtOnce>
      )}
      {problem && (place === "server" || place === "shared") && can("home.give-up") ? (
        <Action {...look} danger onClick={confirmGiveUp}>
          {t("homes.giveUp")}
        </Action>
      ) : (
        <Action
          {...look}
          blockedBy={translated(move_refusal) ?? false}
          onClick={() => openDialog(<MoveHome home={home} />)}
        >
          {t("homes.move")}
        </Action>
      )}
    </>
  );
}
