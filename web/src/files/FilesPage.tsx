import { useTranslation } from "react-i18next";
import { HomePanel } from "../homes/HomePanel";
import { Page } from "../ui/Page";
import { FileBrowser } from "./FileBrowser";

export default function FilesPage() {
  const { t } = useTranslation();
  return (
    <Page title={t("files.mine")} parent={{ to: "/containers", title: t("containers.title") }}>
      <HomePanel />
      <FileBrowser place={null} />
    </Page>
  );
}
