import { useTranslation } from "react-i18next";
import { useSearchParams } from "react-router";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { UsageTab } from "../usage/UsageTab";
import { EntriesTab } from "./EntriesTab";
import "./log.css";

export default function LogPage() {
  const { t } = useTranslation();
  const [params] = useSearchParams();
  const tabs = [
    { key: "entries", label: t("log.entries"), Body: EntriesTab },
    { key: "usage", label: t("usage.title"), Body: UsageTab },
  ];
  const active = params.get("tab") === "usage" ? "usage" : "entries";
  return (
    <Page title={t("log.title")} beside={active === "entries" && <span className="quiet">{t("log.about")}</span>}>
      <PageTabs tabs={tabs} />
    </Page>
  );
}
