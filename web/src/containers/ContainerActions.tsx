import { useTranslation } from "react-i18next";
import { isCluster } from "../pools/queries";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { type Container, deleteContainer, hasEnded, stopContainer } from "./queries";
import { StartAgain } from "./StartAgain";
import { Whose } from "./Whose";

type Props = ActionProps & { container: Container; onDeleted?: () => void };

export function ContainerActions({ container, onDeleted, ...look }: Props) {
  const { id, name, owner, state, deleting } = container;
  const { t } = useTranslation();
  const { can } = useSession();
  const ended = hasEnded(container);
  const beingDeleted = deleting && t("containers.beingDeleted");

  const confirmStop = () =>
    openDialog(
      <Confirm title={t("containers.stopTitle", { name })} verb={t("containers.stop")} action={() => stopContainer(id)}>
        <Whose owner={owner} />
        {state === "queued"
          ? t("containers.stopQueuedCost")
          : t(isCluster(container.assigned_pool_id) ? "pools.stopCost" : "containers.stopCost")}
      </Confirm>,
    );
  const confirmDelete = () =>
    openDialog(
      <Confirm
        title={t("containers.deleteTitle", { name })}
        verb={t("ui.delete")}
        action={() => deleteContainer(id).then(onDeleted)}
      >
        <Whose owner={owner} />
        {ended ? t("containers.deleteCost") : t("containers.deleteRunningCost")}
      </Confirm>,
    );

  return (
    <>
      {ended
        ? can("container.start") && (
            <Action
              type="primary"
              {...look}
              blockedBy={beingDeleted}
              onClick={() => openDialog(<StartAgain container={container} />)}
            >
              {t("containers.start")}
            </Action>
          )
        : can("container.stop") && (
            <Action
              {...look}
              blockedBy={beingDeleted || (state === "stopping" && t("containers.beingStopped"))}
              onClick={confirmStop}
            >
              {t("containers.stop")}
            </Action>
          )}
      {can("container.delete") && (
        <Action {...look} danger blockedBy={beingDeleted} onClick={confirmDelete}>
          {t("ui.delete")}
        </Action>
      )}
    </>
  );
}
