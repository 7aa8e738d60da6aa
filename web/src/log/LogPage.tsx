import { useTranslation } from "react-i18next";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { UsageTab } from "../usage/UsageTab";
import { EntriesTab } from "./EntriesTab";
import "./log.css";

export default function LogPage() {
  const { t } = useTranslation();
  const tabs = [
    { key: "entries", label: t("log.entries"), Body: EntriesTab },
    { key: "usage", label: t("usage.title"), Body: UsageTab },
  ];
  return (
    <Page title={t("log.title")}>
      <PageTabs tabs={tabs} />
    </Page>
  );
}
