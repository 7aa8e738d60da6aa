import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";
import { CopyLine } from "../ui/CopyLine";
import { AddButton } from "../ui/Listing";
import { Notice } from "../ui/Notice";
import type { Icon } from "../ui/Status";
import { SubmitTask } from "./SubmitTask";

export type Sort = "tasks" | "sweeps" | "schedules";

const COMMANDS: Record<Sort, string> = {
  tasks: "gpuyard submit --image pytorch/pytorch -- python train.py",
  sweeps: "gpuyard submit --image pytorch/pytorch --grid lr=0.1,0.01 -- python train.py --lr {lr}",
  schedules: "gpuyard submit --image pytorch/pytorch --cron '30 2 * * *' -- python train.py",
};

export function SubmitButton({ sort }: { sort: Sort }) {
  const { t } = useTranslation();
  if (!useSession().can("task.submit")) return null;
  return <AddButton dialog={<SubmitTask sort={sort} />}>{t(`tasks.new.${sort}`)}</AddButton>;
}

export function NoneYet({ sort, icon }: { sort: Sort; icon: Icon }) {
  const { t } = useTranslation();
  const maySubmit = useSession().can("task.submit");
  return (
    <Notice
      icon={icon}
      title={t(`tasks.empty.${sort}`)}
      text={maySubmit ? t(`tasks.emptyText.${sort}`) : t("tasks.emptyAskAdmin")}
    >
      {maySubmit && <CopyLine small text={COMMANDS[sort]} />}
    </Notice>
  );
}
