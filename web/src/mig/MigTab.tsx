import { AppstoreOutlined, MinusOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Advice } from "../health/Advice";
import { GpuState } from "../servers/marks";
import type { Gpu, Server } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Action } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Status } from "../ui/Status";
import { ChangeMode } from "./ChangeMode";
import { type GpuMig, migQuery } from "./queries";
import { Instances, Slices } from "./Slices";
import "./mig.css";

const mode = (enabled: boolean) => (enabled ? "on" : "off");

function Card({ server, gpu }: { server: Server; gpu: GpuMig }) {
  const { t } = useTranslation();
  const maySet = useSession().can("gpu.mig");
  const row = server.gpus.find(({ uuid }) => uuid === gpu.gpu_uuid);
  const wanted = gpu.pending ?? gpu.enabled;
  const to = mode(!wanted);
  const name = t("servers.gpu.numbered", { ordinal: gpu.ordinal });
  return (
    <section className="mig-card" data-in-service={row?.availability === "mig"} aria-label={name}>
      <header>
        <div>
          <h2>{name}</h2>
          <Clip className="quiet" text={row?.name ?? ""} />
        </div>
        {row && row.availability !== "mig" && <GpuState gpu={row} />}
        <Status tone={gpu.enabled ? "accent" : "quiet"} icon={gpu.enabled ? AppstoreOutlined : MinusOutlined}>
          {t(`mig.mode.${mode(gpu.enabled)}`)}
        </Status>
        {maySet && (
          <Action
            size="small"
            blockedBy={gpu.busy ?? false}
            onClick={() => openDialog(<ChangeMode server={server} gpu={gpu} to={to} />)}
          >
            {wanted === gpu.enabled ? t(`mig.turn.${to}`) : t(`mig.keep.${to}`)}
          </Action>
        )}
      </header>
      {wanted !== gpu.enabled && (
        <Advice
          concern={{
            key: "pending",
            tone: "warning",
            cause: t(`mig.pending.${mode(wanted)}`),
            cure: t("mig.pendingCure"),
            command: gpu.reset_command,
          }}
        />
      )}
      {gpu.enabled && gpu.slice_count !== null && <Slices gpu={gpu} size={gpu.slice_count} />}
      {gpu.instances.length > 0 && <Instances gpu={gpu} />}
    </section>
  );
}

function UnreadCard({ gpu }: { gpu: Gpu }) {
  const { t } = useTranslation();
  const name = t("servers.gpu.numbered", { ordinal: gpu.ordinal });
  return (
    <section className="mig-card" aria-label={name}>
      <header>
        <div>
          <h2>{name}</h2>
          <Clip className="quiet" text={gpu.name ?? ""} />
        </div>
        <GpuState gpu={gpu} />
      </header>
      <p className="quiet">{t("mig.unread")}</p>
    </section>
  );
}

/** The hub lists the GPUs that say that they can do MIG, and a lost one says nothing. */
const cardsOf = (server: Server, listed: GpuMig[]) =>
  server.gpus.flatMap((row) => {
    const gpu = listed.find(({ gpu_uuid }) => gpu_uuid === row.uuid);
    if (gpu) return <Card key={row.ordinal} server={server} gpu={gpu} />;
    return row.health !== "ok" && row.memory_used_mib === null ? <UnreadCard key={row.ordinal} gpu={row} /> : [];
  });

export function MigTab({ server }: { server: Server }) {
  const { t } = useTranslation();
  return (
    <Loaded query={useQuery(migQuery(server.id))}>
      {(listed) => {
        const cards = cardsOf(server, listed);
        return cards.length === 0 ? (
          <Notice icon={AppstoreOutlined} title={t("mig.none")} text={t("mig.noneText")} />
        ) : (
          <>
            <p className="quiet">{t("mig.about")}</p>
            <div className="panel rows">{cards}</div>
          </>
        );
      }}
    </Loaded>
  );
}
