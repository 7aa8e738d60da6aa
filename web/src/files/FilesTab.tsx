import { FolderOpenOutlined } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import type { Container } from "../containers/queries";
import { Notice } from "../ui/Notice";
import { FileBrowser } from "./FileBrowser";

export default function FilesTab({ container }: { container: Container }) {
  const { t } = useTranslation();
  if (container.state === "running") return <FileBrowser place={container.id} />;
  return (
    <Notice icon={FolderOpenOutlined} title={t("files.notRunning")} text={t("files.notRunningText")}>
      <Link to="/files">{t("files.mine")}</Link>
    </Notice>
  );
}
