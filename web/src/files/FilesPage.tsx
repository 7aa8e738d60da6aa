import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { HomeActions } from "../homes/HomeActions";
import { HomePanel } from "../homes/HomePanel";
import { homeQuery } from "../homes/queries";
import { useSession } from "../session/useSession";
import { Page } from "../ui/Page";
import { FileBrowser } from "./FileBrowser";

export default function FilesPage() {
  const { t } = useTranslation();
  const home = useQuery(homeQuery(useSession().user.id)).data;
  return (
    <Page
      title={t("files.mine")}
      parent={{ to: "/containers", title: t("containers.title") }}
      actions={home && <HomeActions home={home} />}
    >
      <HomePanel />
      <FileBrowser place={null} />
    </Page>
  );
}
