import { useTranslation } from "react-i18next";
import { StartContainer } from "../containers/StartContainer";
import { formatList } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { None } from "../ui/figures";
import { PullDialog } from "./PullDialog";
import type { Image } from "./queries";

type Use = Pick<Image, "running" | "last_used_at" | "users" | "unnamed_count">;

export const byName = ({ name }: { name: string }) => name;
export const isId = (name: string) => name.startsWith("sha256:");
export const shortId = (id: string) => id.replace("sha256:", "").slice(0, 12);

export const byLastUse = ({ running, last_used_at }: Use) =>
  running ? Number.MAX_SAFE_INTEGER : last_used_at ? Date.parse(last_used_at) : null;

export function LastUse({ running, last_used_at }: Use) {
  const { t } = useTranslation();
  if (running) return <span data-tone="good">{t("images.now")}</span>;
  return last_used_at ? <Age time={last_used_at} /> : <span className="quiet">{t("images.unseen")}</span>;
}

export function DriverNeeded({ cuda }: { cuda: string | null }) {
  const { t } = useTranslation();
  return cuda ? t("images.cudaAtLeast", { cuda }) : <None />;
}

export function Users({ users, unnamed_count: count }: Use) {
  const { t } = useTranslation();
  const others = users.length > 0 ? t("images.otherContainers", { count }) : t("images.containers", { count });
  const text = formatList([...users, ...(count > 0 ? [others] : [])]);
  return text ? <Clip text={text} /> : <None />;
}

export function StartAndPull({ name, allowed }: { name: string; allowed: boolean }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const look = { ...IN_ROW, blockedBy: !allowed && t("images.notAllowedText") };
  return (
    <>
      {can("container.create") && (
        <Action {...look} onClick={() => openDialog(<StartContainer image={name} />)}>
          {t("containers.start")}
        </Action>
      )}
      {can("image.pull") && (
        <Action {...look} onClick={() => openDialog(<PullDialog image={name} />)}>
          {t("images.pulls.verb")}
        </Action>
      )}
    </>
  );
}
