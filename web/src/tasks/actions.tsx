import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { Whose } from "../containers/Whose";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { cancelSweep, cancelTask, hasEnded, retrySweep, runAgain, type Sweep, type Task } from "./queries";

export function TaskActions({ task, ...look }: ActionProps & { task: Task }) {
  const { id, name, owner, state } = task;
  const { t } = useTranslation();
  const { can, user } = useSession();
  const navigate = useNavigate();
  const confirm = () =>
    openDialog(
      <Confirm
        title={t("tasks.cancelTitle", { name })}
        verb={t("tasks.cancelVerb")}
        backText={t("tasks.keep")}
        action={() => cancelTask(id)}
      >
        <Whose owner={owner} />
        {state === "queued" ? t("containers.stopQueuedCost") : t("tasks.cancelCost")} {t("tasks.cancelFollowers")}
      </Confirm>,
    );
  if (hasEnded(task))
    return (
      can("task.submit") &&
      owner === user.username && (
        <AtOnce {...look} action={async () => navigate(`/tasks/${(await runAgain(id)).id}`)}>
          {t("tasks.again")}
        </AtOnce>
      )
    );
  return (
    can("task.cancel") && (
      <Action {...look} danger blockedBy={state === "cancelling" && t("containers.beingStopped")} onClick={confirm}>
        {t("ui.cancel")}
      </Action>
    )
  );
}

export function SweepActions({ sweep: { id, name, owner, counts }, ...look }: ActionProps & { sweep: Sweep }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const confirm = () =>
    openDialog(
      <Confirm
        title={t("tasks.cancelTitle", { name })}
        verb={t("tasks.sweep.cancel")}
        backText={t("tasks.keep")}
        action={() => cancelSweep(id)}
      >
        <Whose owner={owner} />
        {t("tasks.sweep.cancelCost", counts)}
      </Confirm>,
    );
  return (
    <>
      {can("task.submit") && counts.failed > 0 && (
        <AtOnce {...look} action={() => retrySweep(id)}>
          {t("tasks.sweep.retry")}
        </AtOnce>
      )}
      {can("task.cancel") && counts.queued + counts.running > 0 && (
        <Action {...look} danger onClick={confirm}>
          {t("tasks.sweep.cancel")}
        </Action>
      )}
    </>
  );
}
