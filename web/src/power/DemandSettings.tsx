import { useQuery } from "@tanstack/react-query";
import { Checkbox, Form, Select } from "antd";
import { useTranslation } from "react-i18next";
import { api, body, everyItem, type Schemas } from "../api/client";
import { locale } from "../i18n/language";
import { translatedPhrase } from "../i18n/sentences";
import { formatMoment } from "../i18n/times";
import { fleetQuery } from "../servers/queries";
import { Figures } from "../settings/Figures";
import { SettingsForm } from "../settings/SettingsForm";
import { SCROLLS } from "../ui/keyboard";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";
import "./power.css";

type Row = Schemas["ServerSleep"];

const FIGURES = ["idle_minutes", "sleeps_a_day", "wake_minutes", "busy_cpu_percent"] as const;
const oneDecimal = new Intl.NumberFormat(locale, { minimumFractionDigits: 1, maximumFractionDigits: 1 }).format;

function Savings() {
  const { t } = useTranslation();
  const { data = [] } = useQuery({
    queryKey: ["power", "savings"],
    queryFn: () => everyItem((query) => api.GET("/api/v1/power-savings", { params: { query } })),
    refetchInterval: 5000,
  });
  const rows = data.filter((row) => row.stays_on || row.sleeps_at || row.hours_asleep || row.state !== "awake");
  function nowOf({ state, stays_on, sleeps_at }: Row) {
    if (state !== "awake") return t(`power.demand.state.${state}`);
    if (sleeps_at) return t("power.demand.sleepsAt", { time: formatMoment(sleeps_at) });
    return stays_on ? t("power.demand.staysOn", { reason: translatedPhrase(stays_on) }) : t("power.demand.state.awake");
  }
  const columns: Column<Row>[] = [
    { key: "name", title: t("power.demand.server"), width: "20%", cell: (row) => row.server_name },
    { key: "now", title: t("power.demand.now"), cell: nowOf },
    { key: "hours", title: t("power.demand.hours"), width: 72, end: true, cell: (row) => oneDecimal(row.hours_asleep) },
    {
      key: "kwh",
      title: t("power.demand.kwh"),
      width: 72,
      end: true,
      cell: ({ saved_kwh }) => (saved_kwh === null ? t("ui.unknown") : oneDecimal(saved_kwh)),
    },
  ];
  if (rows.length === 0) return null;
  const total = oneDecimal(rows.reduce((sum, row) => sum + (row.saved_kwh ?? 0), 0));
  return (
    <div className="stack power-savings">
      <p>{t("power.demand.total", { kwh: total })}</p>
      <div {...SCROLLS}>
        <SmallTable label={t("power.demand.title")} rows={rows} columns={columns} rowKey={(row) => row.server_id} />
      </div>
    </div>
  );
}

export function DemandSettings() {
  const { t } = useTranslation();
  const { data: servers = [] } = useQuery(fleetQuery);
  const simulated = servers.length > 0 && servers.every((server) => server.simulated);
  return (
    <SettingsForm
      name="power"
      title={t("power.demand.title")}
      intro={t("power.demand.intro")}
      load={() => body(api.GET("/api/v1/settings/power"))}
      save={(values) => api.PATCH("/api/v1/settings/power", { body: values })}
    >
      <Form.Item name="follows_demand" valuePropName="checked" extra={simulated && t("power.demand.simulated")}>
        <Checkbox>{t("power.demand.on")}</Checkbox>
      </Form.Item>
      <Figures
        names={FIGURES}
        label={(name) => t(`power.demand.label.${name}`)}
        hint={(name) => t(`power.demand.hint.${name}`)}
        min={1}
        precision={0}
      />
      <Form.Item name="always_on" label={t("power.demand.alwaysOn")} extra={t("power.demand.alwaysOnHint")}>
        <Select mode="multiple" options={servers.map(({ name }) => ({ value: name }))} />
      </Form.Item>
      <Form.Item name="ignored_containers" label={t("power.demand.ignored")} extra={t("power.demand.ignoredHint")}>
        <Select mode="tags" open={false} suffixIcon={null} tokenSeparators={[",", " "]} />
      </Form.Item>
      <Savings />
    </SettingsForm>
  );
}
