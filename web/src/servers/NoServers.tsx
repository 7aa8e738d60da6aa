import { CloudServerOutlined, PlusOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { openAddServer } from "../overview/dialogs";
import { useSession } from "../session/useSession";
import { Notice } from "../ui/Notice";

export function NoServers() {
  const { t } = useTranslation();
  const mayAdd = useSession().can("join-token.create");
  return (
    <Notice
      icon={CloudServerOutlined}
      title={t("servers.empty")}
      text={mayAdd ? t("servers.emptyText") : t("servers.emptyAskAdmin")}
    >
      {mayAdd && (
        <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={openAddServer}>
          {t("servers.add.title")}
        </Button>
      )}
    </Notice>
  );
}
