import { FolderOpenOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { useHref, useLinkClickHandler } from "react-router";
import { useSession } from "../session/useSession";

export function MyFilesButton() {
  const { t } = useTranslation();
  const [href, follow] = [useHref("/files"), useLinkClickHandler<HTMLElement>("/files")];
  return (
    useSession().can("home.open") && (
      <Button icon={<FolderOpenOutlined aria-hidden />} href={href} onClick={follow}>
        {t("files.mine")}
      </Button>
    )
  );
}
