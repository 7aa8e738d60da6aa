import { TeamOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { useHref, useLinkClickHandler } from "react-router";
import { useSession } from "../session/useSession";
import { CLASSES_PATH } from "./queries";

export function ClassesButton() {
  const { t } = useTranslation();
  const [href, follow] = [useHref(CLASSES_PATH), useLinkClickHandler<HTMLElement>(CLASSES_PATH)];
  return (
    useSession().can("class.manage") && (
      <Button icon={<TeamOutlined aria-hidden />} href={href} onClick={follow}>
        {t("classes.title")}
      </Button>
    )
  );
}
