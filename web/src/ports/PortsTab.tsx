import { ApiOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { formatList } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { AddButton, Listing } from "../ui/Listing";
import { OpenButton } from "./OpenButton";
import { PortDialog, ShareDialog } from "./portDialogs";
import { type Port, portsQuery, removePort } from "./queries";
import "./ports.css";

function Row({ container, port }: { container: Container; port: Port }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const whom = formatList([...port.users, ...port.projects.map(({ name }) => t("ports.project", { name }))]);
  const confirmRemove = () =>
    openDialog(
      <Confirm
        title={t("ports.removeTitle", { port: port.port })}
        verb={t("ports.remove")}
        action={() => removePort(container.id, port.port)}
      >
        {t("ports.removeCost")}
      </Confirm>,
    );
  return (
    <li>
      <div>
        <div className="inline">
          <span className="row-name">{t("ports.numbered", { port: port.port })}</span>
          {port.name && <span className="badge">{port.name}</span>}
        </div>
        <p className="quiet">{whom ? t("ports.sharedWith", { whom }) : t("ports.private")}</p>
      </div>
      <div className="actions">
        <OpenButton {...IN_ROW} container={container} port={port.port} />
        {can("port.share") && (
          <Action {...IN_ROW} onClick={() => openDialog(<ShareDialog container={container} port={port} />)}>
            {t("ports.share")}
          </Action>
        )}
        {can("port.share") && port.port !== container.app?.port && (
          <>
            <Action {...IN_ROW} onClick={() => openDialog(<PortDialog container={container} port={port} />)}>
              {t("ui.edit")}
            </Action>
            <Action {...IN_ROW} danger onClick={confirmRemove}>
              {t("ports.remove")}
            </Action>
          </>
        )}
      </div>
    </li>
  );
}

export function PortsTab({ container }: { container: Container }) {
  const { t } = useTranslation();
  const add = useSession().can("port.share") && (
    <AddButton dialog={<PortDialog container={container} />}>{t("ports.add")}</AddButton>
  );
  return (
    <Listing
      query={useQuery(portsQuery(container.id))}
      icon={ApiOutlined}
      emptyTitle={t("ports.empty")}
      intro={t("ports.intro")}
      add={add}
    >
      {(ports) => (
        <>
          {!isSecureContext && <Alert type="warning" showIcon title={t("ports.plainHttp")} />}
          <ul className="panel rows entries" aria-label={t("ports.title")}>
            {ports.map((port) => (
              <Row key={port.port} container={container} port={port} />
            ))}
          </ul>
        </>
      )}
    </Listing>
  );
}
