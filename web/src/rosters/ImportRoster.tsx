import { Alert, Button } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import type { Project } from "../projects/queries";
import { CodeSheet } from "../session/CodeSheet";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { Counts, Problems } from "./People";
import type { Imported } from "./queries";
import { RosterImport } from "./RosterImport";

export function ImportRoster({ project }: { project?: Project }) {
  const { t } = useTranslation();
  const [result, setResult] = useState<Imported>();
  const userIds = result?.users.flatMap(({ user_id }) => user_id ?? []) ?? [];
  return (
    <Dialog title={project ? t("rosters.titleInto", { name: project.name }) : t("rosters.title")} width={880} centered>
      {result ? (
        <>
          <Alert type="success" showIcon title={t("rosters.imported")} description={<Counts result={result} />} />
          <Problems problems={result.problems} />
          <DialogButtons>
            <Button onClick={closeDialog}>{t("ui.close")}</Button>
            <Button type="primary" onClick={() => openDialog(<CodeSheet userIds={userIds} />)}>
              {t("rosters.codes")}
            </Button>
          </DialogButtons>
        </>
      ) : (
        <RosterImport projectId={project?.id} onImported={setResult} />
      )}
    </Dialog>
  );
}
