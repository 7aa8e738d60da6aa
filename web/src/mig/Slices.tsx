import type { CSSProperties } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatMib } from "../i18n/format";
import { pageOf } from "../queue/queries";
import { useSession } from "../session/useSession";
import { Clip } from "../ui/Clip";
import { Unknown } from "../ui/figures";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";
import type { GpuMig } from "./queries";

type Instance = GpuMig["instances"][number];

const over = (start: number, count: number) => ({ gridColumn: `${start + 1} / span ${count}` });

/** The GPU as a bar of memory slices. Beneath it, in line with it, is every place where a profile could still be cut. */
export function Slices({ gpu: { instances, offers, ordinal }, size }: { gpu: GpuMig; size: number }) {
  const { t } = useTranslation();
  const placed = instances.flatMap(({ slice_start: start, slice_count: count, ...instance }) =>
    start === null || count === null ? [] : [{ start, count, ...instance }],
  );
  const empty = [...Array(size).keys()].filter(
    (at) => !placed.some(({ start, count }) => at >= start && at < start + count),
  );
  const fitting = offers.filter(({ count }) => count > 0);
  return (
    <figure className="slices" aria-label={t("mig.picture", { ordinal })} style={{ "--slices": size } as CSSProperties}>
      <div className="slice-row slice-bar">
        <span className="quiet">{t("mig.slices", { count: size })}</span>
        <div>
          {placed.map(({ start, count, profile, work }) => (
            <span key={start} className="instance" data-outside={!work} style={over(start, count)}>
              <Clip text={profile ?? t("ui.unknown")} />
              <Clip text={work?.owner ?? t("mig.outside")} />
            </span>
          ))}
          {empty.map((at) => (
            <i key={at} style={over(at, 1)} />
          ))}
        </div>
        <span className="quiet">{t("mig.empty", { count: empty.length })}</span>
      </div>
      <figcaption className="quiet">{fitting.length > 0 ? t("mig.couldBeCut") : t("mig.nothingFits")}</figcaption>
      {fitting.map(({ profile, slice_count, free_starts, count }) => (
        <div key={profile} className="slice-row">
          <span>{profile}</span>
          <div aria-hidden>
            {free_starts.map((start) => (
              <i key={start} style={over(start, slice_count)} />
            ))}
          </div>
          <span>{t("mig.more", { count })}</span>
        </div>
      ))}
    </figure>
  );
}

function Holder({ instance: { work } }: { instance: Instance }) {
  const { t } = useTranslation();
  const { can, user } = useSession();
  if (!work) return <span className="quiet">{t("mig.outside")}</span>;
  const name = <Clip text={[work.owner, work.name].join("/")} />;
  return can("everyone.manage") || work.owner === user.username ? <Link to={pageOf(work)}>{name}</Link> : name;
}

export function Instances({ gpu: { instances, ordinal } }: { gpu: GpuMig }) {
  const { t } = useTranslation();
  const columns: Column<Instance>[] = [
    { key: "profile", title: t("mig.profile"), width: 88, cell: ({ profile }) => profile ?? <Unknown /> },
    { key: "holder", title: t("mig.heldBy"), cell: (instance) => <Holder instance={instance} /> },
    {
      key: "uuid",
      title: t("mig.uuid"),
      width: "26%",
      cell: ({ uuid }) => <Clip className="quiet mono" text={uuid ?? t("mig.notYetMade")} />,
    },
    {
      key: "memory",
      title: t("mig.memory"),
      end: true,
      width: 116,
      cell: ({ uuid, memory_used_mib: used, memory_total_mib: total }) =>
        uuid && (used == null || total == null ? <Unknown /> : `${formatMib(used)} / ${formatMib(total)}`),
    },
  ];
  return (
    <SmallTable
      label={t("mig.instances", { ordinal })}
      rows={instances}
      rowKey={({ uuid, slice_start }) => `${uuid} ${slice_start}`}
      columns={columns}
    />
  );
}
