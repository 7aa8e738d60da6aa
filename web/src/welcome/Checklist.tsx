import { CheckOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { type ReactNode, useId } from "react";
import { useTranslation } from "react-i18next";
import { Link, useNavigate } from "react-router";
import { refresh } from "../api/cache";
import { api, type Schemas } from "../api/client";
import { ContainerState } from "../containers/marks";
import { containersQuery } from "../containers/queries";
import { formatCount } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { openAddServer, openStart } from "../overview/dialogs";
import { templatesQuery } from "../templates/queries";
import { Refusal } from "../ui/Refusal";
import "./welcome.css";

type Next = { checklist: Schemas["Checklist"] };

function Do({ text, onClick, children }: { text: ReactNode; onClick: () => void; children: string }) {
  return (
    <>
      <p>{text}</p>
      <Button type="primary" onClick={onClick}>
        {children}
      </Button>
    </>
  );
}

function AddServer() {
  const { t } = useTranslation();
  return (
    <Do text={t("welcome.add-server.text")} onClick={openAddServer}>
      {t("servers.add.title")}
    </Do>
  );
}

function MendServer({ checklist: { server_id, hindrance } }: Next) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  return (
    <Do
      text={<span data-tone="warning">{translated(hindrance)}</span>}
      onClick={() => navigate(`/servers/${server_id}`)}
    >
      {t("welcome.mend-server.verb")}
    </Do>
  );
}

function StartContainer({ checklist: { gpus } }: Next) {
  const { t } = useTranslation();
  const template = useQuery(templatesQuery).data?.[0];
  // No container has run yet, so this one is on its way, or has failed to start.
  const tried = useQuery(containersQuery).data?.reduce<Schemas["Container"] | undefined>(
    (newest, each) => (newest && newest.created_at > each.created_at ? newest : each),
    undefined,
  );
  const progress = tried && (
    <>
      <span className="inline">
        <Link to={`/containers/${tried.id}`}>{tried.name}</Link>
        <ContainerState container={tried} />
      </span>{" "}
      {translated(tried.reason)}
    </>
  );
  if (tried?.state === "starting") return <p>{progress}</p>;
  return (
    <Do
      text={progress ?? t(gpus ? "welcome.start-container.text" : "welcome.start-container.noGpu")}
      onClick={() => openStart({ template, gpus })}
    >
      {template ? t("containers.startTitle", { name: template.name }) : t("containers.form.title")}
    </Do>
  );
}

const STEPS = [
  ["add-server", AddServer],
  ["mend-server", MendServer],
  ["start-container", StartContainer],
] as const;

/** The hub names the next step, and those before it are done. */
export function Checklist({ checklist }: Next) {
  const { t } = useTranslation();
  const id = useId();
  const dismiss = useMutation({
    mutationFn: () => api.PATCH("/api/v1/settings/overview", { body: { checklist: false } }),
    onSuccess: () => refresh("overview"),
  });
  const next = STEPS.findIndex(([step]) => step === checklist.step);
  return (
    <section className="panel welcome" aria-labelledby={id}>
      <header>
        <h2 id={id}>{t("welcome.title")}</h2>
        <span className="quiet">{t("welcome.progress", { done: next, total: STEPS.length })}</span>
        <Button type="text" size="small" className="push" loading={dismiss.isPending} onClick={() => dismiss.mutate()}>
          {t("welcome.dismiss")}
        </Button>
      </header>
      <Refusal error={dismiss.error} />
      <ol>
        {STEPS.map(([step, Body], at) => (
          <li key={step} aria-current={at === next ? "step" : undefined} data-done={at < next}>
            <span className="welcome-mark">
              {at < next ? <CheckOutlined aria-label={t("welcome.done")} /> : formatCount(at + 1)}
            </span>
            <h3>{t(`welcome.${step}.title`)}</h3>
            {at === next ? (
              <Body checklist={checklist} />
            ) : (
              <p className="quiet">{t(at < next ? "welcome.done" : `welcome.${step}.text`)}</p>
            )}
          </li>
        ))}
      </ol>
    </section>
  );
}
