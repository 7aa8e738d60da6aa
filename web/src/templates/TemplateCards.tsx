import { CodeOutlined, GlobalOutlined, ReadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { StartContainer } from "../containers/StartContainer";
import { translatedIfUnchanged } from "../i18n/sentences";
import { openDialog } from "../ui/Dialogs";
import { type Template, templatesQuery } from "./queries";
import "./templates.css";

export function GpuAsk({ template: { gpus, gpu_share } }: { template: Template }) {
  const { t } = useTranslation();
  const share = gpu_share && t("templates.gpuShare", { percent: Math.round(gpu_share * 1000) / 10 });
  return <span className="badge">{share || t("templates.gpus", { count: gpus })}</span>;
}

function Card({ template }: { template: Template }) {
  const { name, description, image, kind, port } = template;
  const Icon = kind === "jupyter" ? ReadOutlined : port ? GlobalOutlined : CodeOutlined;
  return (
    <button type="button" className="panel" onClick={() => openDialog(<StartContainer template={template} />)}>
      <Icon aria-hidden data-tone="accent" />
      <span className="row-name clip">{name}</span>
      <GpuAsk template={template} />
      <span className="quiet clip" title={translatedIfUnchanged(description) || image}>
        {translatedIfUnchanged(description) || image}
      </span>
    </button>
  );
}

export function TemplateCards() {
  const { t } = useTranslation();
  const { data: templates = [] } = useQuery(templatesQuery);
  if (templates.length === 0) return null;
  return (
    <section className="template-cards" aria-label={t("templates.title")}>
      {templates.map((template) => (
        <Card key={template.id} template={template} />
      ))}
    </section>
  );
}
