import { TeamOutlined } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";
import { LinkButton } from "../ui/LinkButton";
import { CLASSES_PATH } from "./queries";

export function ClassesButton() {
  const { t } = useTranslation();
  return (
    useSession().can("class.manage") && (
      <LinkButton to={CLASSES_PATH} icon={<TeamOutlined aria-hidden />}>
        {t("classes.title")}
      </LinkButton>
    )
  );
}
