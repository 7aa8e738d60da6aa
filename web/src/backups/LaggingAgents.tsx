import { useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { AddServer } from "../servers/AddServer";
import { useSession } from "../session/useSession";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { SmallTable } from "../ui/SmallTable";
import { type LaggingAgent, laggingQuery } from "./queries";
import "./backups.css";

function HowToUpgrade({ agents }: { agents: LaggingAgent[] }) {
  const { t } = useTranslation();
  const link = ({ server_id, server_name }: LaggingAgent) => (
    <Link to={`/servers/${server_id}`} onClick={closeDialog}>
      {server_name}
    </Link>
  );
  return (
    <Dialog title={t("backups.lagging.upgrade")}>
      <p>{t("backups.lagging.how")}</p>
      <div className="backups-list">
        <SmallTable
          label={t("backups.lagging.list")}
          rows={agents}
          rowKey={({ server_id }) => server_id}
          columns={[
            { key: "server", title: t("backups.lagging.server"), cell: link },
            { key: "status", title: t("servers.column.status"), cell: ({ status }) => t(`servers.status.${status}`) },
            { key: "agent", title: t("backups.lagging.agent"), cell: ({ agent_version }) => agent_version },
          ]}
        />
      </div>
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {t("ui.close")}
        </Button>
        <Button type="primary" onClick={() => openDialog(<AddServer />)}>
          {t("backups.lagging.getLine")}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}

export function LaggingAgents() {
  const { t } = useTranslation();
  const { data: agents = [] } = useQuery({ ...laggingQuery, enabled: useSession().can("join-token.create") });
  const [first] = agents;
  if (!first) return null;
  return (
    <Alert
      type="info"
      showIcon
      className="backups-banner"
      title={t("backups.lagging.title", { count: agents.length, name: first.server_name, version: first.hub_version })}
      action={
        <Button size="small" onClick={() => openDialog(<HowToUpgrade agents={agents} />)}>
          {t("backups.lagging.upgrade")}
        </Button>
      }
    />
  );
}
