import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { formatCount } from "../i18n/format";
import { useSession } from "../session/useSession";
import { Bar } from "../ui/figures";
import { Card } from "./Card";
import { openStart } from "./dialogs";
import { type Overview, shortModel } from "./queries";

function ModelTile({ model, mayStart }: { model: Overview["models"][number]; mayStart: boolean }) {
  const { t } = useTranslation();
  const { name, memory_total_mib, total = 0, free = 0, most_free_on_one_server: most = 0 } = model;
  const shown = name ? shortModel(name) : t("overview.free.unknownModel");
  const facts = [
    memory_total_mib && t("overview.free.memory", { gib: Math.round(memory_total_mib / 1024) }),
    most < free && t("overview.free.together", { most }),
  ];
  return (
    <li className="model">
      <span className="clip row-name" title={name ?? undefined}>
        {shown}
      </span>
      <span className="model-count">
        <strong data-tone={free ? "good" : "quiet"}>{formatCount(free)}</strong>
        <span className="quiet">{t("overview.free.outOf", { total })}</span>
        {mayStart && name && (
          <Button
            size="small"
            className="push"
            aria-label={t(free ? "overview.free.startOn" : "overview.free.queueFor", { kind: shown })}
            onClick={() => openStart({ model: name, wait: !free })}
          >
            {t(free ? "containers.start" : "overview.free.queue")}
          </Button>
        )}
      </span>
      <small className="clip quiet">{facts.filter(Boolean).join(" · ")}</small>
      <span className="meter" data-tone="good">
        <Bar percent={(100 * free) / total} />
      </span>
    </li>
  );
}

type Instance = Overview["free_mig"][number];

const bySize = (one: Instance, other: Instance) => one.profile.localeCompare(other.profile, "en", { numeric: true });

function Instances({ instances, mayStart }: { instances: Instance[]; mayStart: boolean }) {
  const { t } = useTranslation();
  return (
    <div className="free-instances inline">
      <span className="quiet" title={t("overview.free.instancesText")}>
        {t(instances.length ? "overview.free.instances" : "overview.free.noInstances")}
      </span>
      {[...instances].sort(bySize).map(({ profile, count }) => {
        const words = (
          <>
            <strong data-tone="good">{t("overview.free.times", { times: count })}</strong> {profile}
          </>
        );
        return mayStart ? (
          <Button
            key={profile}
            size="small"
            title={t("overview.free.startOn", { kind: profile })}
            onClick={() => openStart({ mig_profile: profile })}
          >
            {words}
          </Button>
        ) : (
          <span key={profile}>{words}</span>
        );
      })}
    </div>
  );
}

export function FreeNow({ overview, personal }: { overview: Overview; personal: boolean }) {
  const { t } = useTranslation();
  const mayStart = useSession().can("container.create");
  const { models, free_mig, gpu_counts } = overview;
  return (
    <Card
      className="free-now"
      title={t(personal ? "overview.free.yours" : "overview.free.title")}
      count={gpu_counts.free}
      tone="good"
    >
      {models.length === 0 ? (
        <p className="card-empty quiet">{t("overview.free.noGpus")}</p>
      ) : (
        <ul className="models" data-wide={models.length <= 3 || models.some(({ total = 0 }) => total >= 100)}>
          {models.map((model) => (
            <ModelTile key={model.name} model={model} mayStart={mayStart} />
          ))}
        </ul>
      )}
      {!!gpu_counts.mig && <Instances instances={free_mig} mayStart={mayStart} />}
    </Card>
  );
}
