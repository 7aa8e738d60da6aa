import { ClockCircleOutlined } from "@ant-design/icons";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Alert, Button, Checkbox, Segmented } from "antd";
import { Fragment, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { FirstChecks } from "../health/FirstChecks";
import { formatTime } from "../i18n/format";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Status } from "../ui/Status";
import { type Brief, createJoinToken, fleetQuery } from "./queries";

const SEVERAL = 20;

function Arrivals({ servers }: { servers: Brief[] }) {
  const { t } = useTranslation();
  const [known] = useState(() => new Set(servers.map(({ id }) => id)));
  const arrived = servers.filter(({ id }) => !known.has(id));
  if (arrived.length === 0) {
    return (
      <Status tone="quiet" icon={ClockCircleOutlined}>
        {t("servers.add.waiting")}
      </Status>
    );
  }
  return arrived.map(({ id, name }) => (
    <Fragment key={id}>
      <Alert
        type="success"
        showIcon
        title={t("servers.add.joined", { name })}
        action={<Link to={`/servers/${id}`}>{t("servers.viewDetails")}</Link>}
      />
      <FirstChecks serverId={id} />
    </Fragment>
  ));
}

export function AddServer() {
  const { t } = useTranslation();
  const [kind, setKind] = useState<"install_command" | "agent_command">("install_command");
  const fleet = useQuery(fleetQuery);
  const servers = fleet.data;
  const [uses, setUses] = useState(1);
  // Each fetch makes a token, so there is never a refresh. But a server that joins has spent a line that was for one.
  const invitation = useQuery({
    queryKey: ["join-token", uses, uses === 1 && servers?.length],
    enabled: !fleet.isPending,
    queryFn: () => createJoinToken(uses),
    placeholderData: keepPreviousData,
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Dialog title={t("servers.add.title")} width={640}>
      <Loaded query={invitation}>
        {(made) => (
          <>
            <Segmented
              block
              aria-label={t("servers.add.kind")}
              value={kind}
              onChange={setKind}
              options={[
                { value: "install_command", label: t("servers.add.bare") },
                { value: "agent_command", label: t("servers.add.installed") },
              ]}
            />
            <p>{kind === "install_command" ? t("servers.add.bareText") : t("servers.add.installedText")}</p>
            <CopyLine text={made[kind]} />
            <Checkbox checked={uses > 1} onChange={({ target }) => setUses(target.checked ? SEVERAL : 1)}>
              {t("servers.add.several")}
            </Checkbox>
            <p className="quiet">
              {t("servers.add.expiry", { count: made.uses_left, time: formatTime(made.expires_at) })}
            </p>
            {made.loopback_only && (
              <Alert
                type="warning"
                showIcon
                title={made.url_given ? t("servers.add.loopbackUrl", { url: made.hub_url }) : t("servers.add.loopback")}
              />
            )}
            {servers && <Arrivals servers={servers} />}
          </>
        )}
      </Loaded>
      <DialogButtons>
        <Button onClick={closeDialog}>{t("ui.close")}</Button>
      </DialogButtons>
    </Dialog>
  );
}
