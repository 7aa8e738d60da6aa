import { AppstoreAddOutlined, PlusOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { translatedIfUnchanged } from "../i18n/sentences";
import { HistoryAction } from "../log/History";
import { Action, IN_ROW } from "../ui/Action";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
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
      <div className="inline push">
        <Action {...IN_ROW} onClick={() => openDialog(<TemplateDialog template={template} />)}>
          {t("templates.edit")}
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
  const add = (
    <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => openDialog(<TemplateDialog />)}>
      {t("templates.add")}
    </Button>
  );
  return (
    <Loaded query={useQuery(templatesQuery)}>
      {(templates) =>
        templates.length === 0 ? (
          <Notice icon={AppstoreAddOutlined} title={t("templates.empty")} text={t("templates.intro")}>
            {add}
          </Notice>
        ) : (
          <>
            <div className="inline">
              <p className="quiet">{t("templates.intro")}</p>
              <div className="push">{add}</div>
            </div>
            {!isSecureContext && <Alert type="warning" showIcon title={t("ports.plainHttp")} />}
            <ul className="panel entries" aria-label={t("templates.title")}>
              {templates.map((template) => (
                <Row key={template.id} template={template} />
              ))}
            </ul>
          </>
        )
      }
    </Loaded>
  );
}
