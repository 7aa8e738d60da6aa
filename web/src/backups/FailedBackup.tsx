import { useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { statusQuery } from "./queries";
import "./backups.css";

export function FailedBackup() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const { data } = useQuery({ ...statusQuery, enabled: useSession().can("backup.view") });
  if (!data?.last_problem) return null;
  return (
    <Alert
      type="error"
      showIcon
      className="backups-banner backups-folder"
      title={t("backups.failedBecause", { problem: translated(data.last_problem) })}
      action={
        <Button size="small" onClick={() => navigate("/settings?tab=backups")}>
          {t("backups.title")}
        </Button>
      }
    />
  );
}
