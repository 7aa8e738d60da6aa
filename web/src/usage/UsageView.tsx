import { BarChartOutlined } from "@ant-design/icons";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { Fact, Facts } from "../ui/Facts";
import { Figure } from "../ui/figures";
import { Notice } from "../ui/Notice";
import { DayChart } from "./DayChart";
import { formatAmount, moneyIn, takenHours } from "./format";
import type { Report } from "./queries";
import { UsageTable } from "./UsageTable";

function Totals({ total, currency, asleep_server_hours, saved_kwh }: Report) {
  const { t } = useTranslation();
  const maySetPrices = useSession().can("settings.change");
  const fact = (label: string, value: number | null, format = formatAmount) => (
    <Fact label={label}>
      <strong>
        <Figure value={value} format={format} />
      </strong>
    </Fact>
  );
  return (
    <div className="usage-totals">
      <Facts>
        {fact(t("usage.total.allocated"), total.allocated_gpu_hours)}
        {total.outside_gpu_hours > 0 && fact(t("usage.total.outside"), total.outside_gpu_hours)}
        {fact(t("usage.total.used"), total.used_gpu_hours)}
        {fact(t("usage.total.kwh"), total.kwh)}
        {!!asleep_server_hours && fact(t("usage.total.saved"), saved_kwh)}
        {currency
          ? fact(t("usage.cost"), total.cost, moneyIn(currency))
          : maySetPrices && (
              <Fact label={t("usage.cost")}>
                <Link to="/settings?tab=prices">{t("usage.setPrices")}</Link>
              </Fact>
            )}
      </Facts>
    </div>
  );
}

function Caveats({ total, unpriced_models, time_zone }: Report) {
  const { t } = useTranslation();
  const missing = (["use_unknown", "power_unknown", "offline"] as const).flatMap((name) => {
    const hours = total[`${name}_gpu_hours`];
    return hours >= 0.005 ? [t(`usage.missing.${name}`, { hours: formatAmount(hours) })] : [];
  });
  const unpriced = unpriced_models.length > 0 ? [t("usage.unpriced", { models: formatList(unpriced_models) })] : [];
  return <p className="quiet">{[t("usage.zone", { zone: time_zone }), ...missing, ...unpriced].join(" ")}</p>;
}

export function UsageView({ report }: { report: Report }) {
  const { t } = useTranslation();
  const { days, currency, problem, rows, by } = report;
  return (
    <>
      {problem && <Alert type="warning" showIcon title={translated(problem)} />}
      {rows.length === 0 ? (
        <Notice
          icon={BarChartOutlined}
          title={t("usage.empty")}
          text={by === "class" ? t("usage.noClassText") : t("usage.emptyText")}
        />
      ) : (
        <>
          <Totals {...report} />
          <div className="day-charts">
            <DayChart
              title={t("usage.gpuHours")}
              days={days}
              format={formatAmount}
              series={[
                { label: t("usage.taken"), of: takenHours },
                { label: t("usage.usedShort"), of: (figures) => figures.used_gpu_hours },
              ]}
            />
            <DayChart
              title={t("usage.energy")}
              days={days}
              format={formatAmount}
              series={[{ label: t("usage.kwh"), of: ({ kwh }) => kwh }]}
            />
            {currency && (
              <DayChart
                title={t("usage.cost")}
                days={days}
                format={moneyIn(currency)}
                series={[{ label: t("usage.cost"), of: ({ cost }) => cost }]}
              />
            )}
          </div>
          <Caveats {...report} />
          <UsageTable report={report} />
        </>
      )}
    </>
  );
}
