import { AppstoreAddOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { translatedIfUnchanged } from "../i18n/sentences";
import { HistoryAction } from "../log/History";
import { Action, IN_ROW } from "../ui/Action";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { AddButton, Listing } from "../ui/Listing";
import { deleteTemplate, type Template, templatesQuery } from "./queries";
import { GpuAsk } from "./TemplateCards";
import { TemplateDialog } from "./TemplateDialog";
import "../ports/ports.css";

function Row({ template }: { template: Template }) {
  const { t } = useTranslation();
  const { id, name, description, image, port } = template;
  const confirmDelete = () =>
    openDialog(
      <Confirm title={t("templates.deleteTitle", { name })} verb={t("ui.delete")} action={() => deleteTemplate(id)}>
        {t("templates.deleteCost")}
      </Confirm>,
    );
  return (
    <li>
      <div>
        <div className="inline">
          <span className="row-name">{name}</span>
          <GpuAsk template={template} />
          {port && <span className="badge">{t("ports.numbered", { port })}</span>}
        </div>
        <p className="quiet">{[image, translatedIfUnchanged(description)].filter(Boolean).join(" · ")}</p>
      </div>
      <div className="actions">
        <Action {...IN_ROW} onClick={() => openDialog(<TemplateDialog template={template} />)}>
          {t("ui.edit")}
        </Action>
        <Action {...IN_ROW} danger onClick={confirmDelete}>
          {t("ui.delete")}
        </Action>
        <HistoryAction title={template.name} about={template.id} />
      </div>
    </li>
  );
}

export function TemplatesTab() {
  const { t } = useTranslation();
  const add = <AddButton dialog={<TemplateDialog />}>{t("templates.add")}</AddButton>;
  return (
    <Listing
      query={useQuery(templatesQuery)}
      icon={AppstoreAddOutlined}
      emptyTitle={t("templates.empty")}
      intro={t("templates.intro")}
      add={add}
    >
      {(templates) => (
        <>
          {!isSecureContext && <Alert type="warning" showIcon title={t("ports.plainHttp")} />}
          <ul className="panel rows entries" aria-label={t("templates.title")}>
            {templates.map((template) => (
              <Row key={template.id} template={template} />
            ))}
          </ul>
        </>
      )}
    </Listing>
  );
}
