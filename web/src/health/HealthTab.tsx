import { ReloadOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { ClearImagesAction } from "../servers/ClearImages";
import type { Server } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { Disks } from "./Disks";
import { Findings } from "./Findings";
import { checkupQuery, runChecks } from "./queries";

export function HealthTab({ server }: { server: Server }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const mayCheck = useSession().can("server.check");
  const check = useMutation({
    mutationFn: () => runChecks(server.id),
    onSuccess: () => void message.success(t("health.checks.done")),
  });
  return (
    <Loaded query={useQuery(checkupQuery(server.id))}>
      {({ findings, disks }) => (
        <div className="health-tab">
          <section className="stack">
            <header className="section-header">
              <h2>{t("health.checks.title")}</h2>
              {mayCheck && (
                <Action
                  icon={<ReloadOutlined aria-hidden />}
                  loading={check.isPending}
                  blockedBy={server.status === "offline" && t("servers.clear.blocked")}
                  onClick={() => check.mutate()}
                >
                  {t("health.checks.again")}
                </Action>
              )}
            </header>
            <Refusal error={check.error} />
            <Findings findings={findings} />
          </section>
          <section className="stack">
            <header className="section-header">
              <h2>{t("health.disk.title")}</h2>
              <div className="inline">
                <Link to={`/servers?${new URLSearchParams({ view: "images", q: server.name })}`}>
                  {t("health.disk.images")}
                </Link>
                <ClearImagesAction server={server} />
              </div>
            </header>
            <Disks disks={disks} />
          </section>
        </div>
      )}
    </Loaded>
  );
}
