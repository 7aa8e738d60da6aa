import { useTranslation } from "react-i18next";
import { Clip } from "../ui/Clip";
import { Figure, None } from "../ui/figures";
import { type Column, Table } from "../ui/Table";
import { formatAmount, formatPart, moneyIn, takenHours } from "./format";
import type { Report, Row } from "./queries";

const keyOf = ({ kind, id, name }: Row) => `${kind} ${id ?? name}`;
const hours = (value: number) => (value ? formatAmount(value) : <None />);

/** Of the hours whose use is known. */
function busyPart(row: Row) {
  const known = takenHours(row) - row.use_unknown_gpu_hours;
  return row.used_gpu_hours === null || known < 0.001 ? null : row.used_gpu_hours / known;
}

function Name({ kind, name }: Row) {
  const { t } = useTranslation();
  if (kind === "idle" || kind === "no-project") return <span className="quiet">{t(`usage.row.${kind}`)}</span>;
  return (
    <div className="usage-name">
      {name ? <Clip className="row-name" text={name} /> : <span className="quiet">{t("usage.row.unknownUser")}</span>}
      {(kind === "outside" || kind === "class") && <span className="badge">{t(`usage.row.${kind}`)}</span>}
    </div>
  );
}

export function UsageTable({ report: { by, rows, total, currency, asleep_server_hours } }: { report: Report }) {
  const { t } = useTranslation();
  const most = Math.max(...rows.map((row) => Math.max(takenHours(row), row.used_gpu_hours ?? 0))) || 1;
  const width = (value: number | null) => ({ width: `${(100 * (value ?? 0)) / most}%` });
  const figure = (key: string, title: string, sortBy: (row: Row) => number | null, cell: Column<Row>["cell"]) => ({
    key,
    title,
    sortBy,
    cell,
    width: 112,
    end: true,
  });
  const columns: (Column<Row> | false | null | "" | 0)[] = [
    {
      key: "name",
      title: t(`usage.by.${by}`),
      width: "22%",
      card: "bare",
      sortBy: ({ name }) => name,
      cell: (row) => <Name {...row} />,
    },
    {
      key: "hours",
      title: t("usage.gpuHours"),
      card: "bare",
      sortBy: takenHours,
      cell: (row) => (
        <div className="usage-bar" aria-hidden>
          <span style={width(takenHours(row))} />
          <span data-front style={width(row.used_gpu_hours)} />
        </div>
      ),
    },
    figure(
      "allocated",
      t("usage.allocated"),
      (row) => row.allocated_gpu_hours,
      (row) => hours(row.allocated_gpu_hours),
    ),
    total.outside_gpu_hours &&
      figure(
        "outside",
        t("usage.outside"),
        (row) => row.outside_gpu_hours,
        (row) => hours(row.outside_gpu_hours),
      ),
    figure(
      "used",
      t("usage.used"),
      (row) => row.used_gpu_hours,
      (row) =>
        takenHours(row) || row.used_gpu_hours ? <Figure value={row.used_gpu_hours} format={formatAmount} /> : <None />,
    ),
    figure("busy", t("usage.busy"), busyPart, (row) => {
      const part = busyPart(row);
      return part === null ? <None /> : formatPart(part);
    }),
    total.offline_gpu_hours &&
      figure(
        "offline",
        t("usage.offline"),
        (row) => row.offline_gpu_hours,
        (row) => hours(row.offline_gpu_hours),
      ),
    figure(
      "kwh",
      t("usage.kwh"),
      ({ kwh }) => kwh,
      ({ kwh }) => <Figure value={kwh} format={formatAmount} />,
    ),
    by === "server" &&
      asleep_server_hours &&
      figure(
        "saved",
        t("usage.savedKwh"),
        (row) => row.saved_kwh,
        (row) => hours(row.saved_kwh ?? 0),
      ),
    currency &&
      figure(
        "cost",
        t("usage.cost"),
        ({ cost }) => cost,
        ({ cost }) => <Figure value={cost} format={moneyIn(currency)} />,
      ),
  ];
  return (
    <Table
      label={t("usage.title")}
      rows={rows}
      rowKey={keyOf}
      columns={columns.filter((column) => !!column)}
      defaultSort="-hours"
    />
  );
}
