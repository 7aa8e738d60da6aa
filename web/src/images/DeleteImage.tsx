import { useQuery } from "@tanstack/react-query";
import { App } from "antd";
import { useTranslation } from "react-i18next";
import { formatBytes, formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { FormDialog } from "../ui/FormDialog";
import { copiesQuery, deleteImage } from "./queries";
import { type ChosenServers, ServerChoice } from "./ServerChoice";

const NAMED = 5;

export function DeleteImage({ name, serverCount }: { name: string; serverCount: number }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const copies = useQuery(copiesQuery(name)).data ?? [];

  async function remove({ everywhere, server_ids }: ChosenServers) {
    const { servers } = await deleteImage(name, everywhere ? undefined : server_ids);
    const kept = servers.filter(({ deleted }) => !deleted);
    const size = formatBytes(servers.reduce((sum, { reclaimed_bytes }) => sum + reclaimed_bytes, 0));
    if (kept.length < servers.length)
      message.success(t("images.delete.done", { count: servers.length - kept.length, size }));
    const reasons = [...new Set(kept.map(({ reason }) => reason))].slice(0, NAMED).map((reason) => {
      const names = kept.filter((each) => each.reason === reason).map(({ server_name }) => server_name);
      const more = names.length > NAMED ? [t("images.delete.more", { count: names.length - NAMED })] : [];
      return t("images.delete.kept", {
        servers: formatList([...names.slice(0, NAMED), ...more]),
        reason: translated(reason),
      });
    });
    if (reasons.length > 0) throw new Error(reasons.join(" "));
  }

  return (
    <FormDialog<ChosenServers>
      title={t("images.delete.title", { name })}
      verb={t("ui.delete")}
      danger
      width={520}
      initialValues={{ everywhere: true }}
      action={remove}
    >
      <p className="image-lead">{t("images.delete.cost")}</p>
      <ServerChoice
        allLabel={t("images.delete.everywhere", { count: serverCount })}
        options={copies.map(({ server_id, server_name }) => ({ value: server_id, label: server_name }))}
      />
    </FormDialog>
  );
}
