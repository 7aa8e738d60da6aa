import { Popover } from "antd";
import { useTranslation } from "react-i18next";
import { formatMib } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { Unknown } from "../ui/figures";
import { SmallTable } from "../ui/SmallTable";
import type { GpuStatistics } from "./queries";

type Process = NonNullable<GpuStatistics["processes"]>[number];

function Program({ process: { process_name, command } }: { process: Process }) {
  const { t } = useTranslation();
  const whole = command ?? process_name;
  if (whole === null) return <Unknown />;
  const content = (
    <div className="full-command">
      <code>{whole}</code>
      {command === null && <p className="quiet">{t("servers.process.noArguments")}</p>}
    </div>
  );
  return (
    <Popover content={content} trigger={["hover", "focus"]}>
      <button type="button" className="program clip">
        {(process_name ?? whole).split("/").at(-1)}
      </button>
    </Popover>
  );
}

function Owner({ process: { owner, user, container_name: container } }: { process: Process }) {
  const { t } = useTranslation();
  const who = owner ?? user;
  const text = who && container ? t("servers.process.inContainer", { user: who, container }) : (who ?? container);
  return text ? <Clip text={text} /> : <Unknown />;
}

export function Processes({ processes }: { processes: Process[] | null }) {
  const { t } = useTranslation();
  if (processes === null) return <span data-tone="bad">{t("servers.process.unreadable")}</span>;
  if (processes.length === 0) {
    return (
      <span className="inline" data-tone="good">
        <strong>{processes.length}</strong>
        <span>{t("servers.process.idle")}</span>
      </span>
    );
  }
  return (
    <div className="processes">
      <SmallTable
        label={t("servers.details.processes")}
        rows={processes}
        rowKey={({ pid, type }) => `${pid} ${type}`}
        columns={[
          { key: "pid", title: t("servers.process.pid"), width: 62, cell: ({ pid }) => pid },
          { key: "type", title: t("servers.process.type"), width: 42, cell: ({ type }) => type ?? <Unknown /> },
          { key: "program", title: t("servers.process.program"), cell: (process) => <Program process={process} /> },
          {
            key: "memory",
            title: t("servers.process.memory"),
            width: 92,
            end: true,
            cell: ({ used_memory }) =>
              used_memory === null ? <Unknown /> : t("servers.process.mib", { mib: formatMib(used_memory) }),
          },
          {
            key: "owner",
            title: t("servers.process.owner"),
            width: "34%",
            cell: (process) => <Owner process={process} />,
          },
        ]}
      />
    </div>
  );
}
