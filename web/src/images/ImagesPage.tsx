import { CloudDownloadOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { OwnImagesTab } from "../builds/OwnImagesTab";
import { useSession } from "../session/useSession";
import { openDialog } from "../ui/Dialogs";
import { Page } from "../ui/Page";
import { PageTabs } from "../ui/PageTabs";
import { useUrlState } from "../ui/useUrlState";
import { CatalogueTab } from "./CatalogueTab";
import { FleetTab } from "./FleetTab";
import { PullDialog } from "./PullDialog";
import { PullsTab } from "./PullsTab";
import "./images.css";

export default function ImagesPage() {
  const { t } = useTranslation();
  const { can } = useSession();
  const [asked] = useUrlState("tab");
  const tabs = [
    { key: "fleet", label: t("images.fleet"), right: "server.view", Body: FleetTab },
    { key: "own", label: t("builds.tab"), right: "server.view", Body: OwnImagesTab },
    { key: "catalogue", label: t("images.catalogue.title"), right: "server.view", Body: CatalogueTab },
    { key: "pulls", label: t("images.pulls.title"), right: "pull.view", Body: PullsTab },
  ];
  const pull = can("image.pull") && (
    <Button
      type={asked === "own" ? "default" : "primary"}
      icon={<CloudDownloadOutlined aria-hidden />}
      onClick={() => openDialog(<PullDialog />)}
    >
      {t("images.pulls.new")}
    </Button>
  );
  return (
    <Page title={t("images.title")} actions={pull}>
      <PageTabs tabs={tabs} />
    </Page>
  );
}
