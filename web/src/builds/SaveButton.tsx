import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { isCluster } from "../pools/queries";
import { useSession } from "../session/useSession";
import { Action } from "../ui/Action";
import { openDialog } from "../ui/Dialogs";
import { SaveImage } from "./dialogs";

export function SaveButton({
  container: { id, name, docker_id, deleting, assigned_pool_id },
}: {
  container: Container;
}) {
  const { t } = useTranslation();
  if (!useSession().can("image.save") || deleting) return null;
  return (
    <Action
      blockedBy={isCluster(assigned_pool_id) ? t("pools.noSaving") : docker_id === null && t("builds.noFiles")}
      onClick={() => openDialog(<SaveImage id={id} name={name} />)}
    >
      {t("builds.save")}
    </Action>
  );
}
