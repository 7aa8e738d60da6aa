import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { Action } from "../ui/Action";
import { Refusal } from "../ui/Refusal";
import type { Imported } from "./queries";
import { importRoster, type Roster, RosterField } from "./RosterField";

type Props = { projectId?: string; onImported: (result: Imported) => void };

export function RosterImport({ projectId, onImported }: Props) {
  const { t } = useTranslation();
  const [shown, setShown] = useState<Roster>();
  const run = useMutation({
    mutationFn: (roster: Roster) => importRoster(roster, projectId),
    onSuccess(result) {
      refresh("users");
      refresh("projects");
      setShown(undefined);
      onImported(result);
    },
  });
  function show(roster?: Roster) {
    run.reset();
    setShown(roster);
  }
  const action = (roster: Roster, changing: boolean) => (
    <Action
      type="primary"
      blockedBy={roster.preview.users.length === 0 && t("rosters.nobody")}
      loading={changing || run.isPending}
      onClick={() => run.mutate(roster)}
    >
      {t("rosters.import", { count: roster.preview.users.length })}
    </Action>
  );
  return (
    <div className="stack">
      <RosterField value={shown} onChange={show} projectId={projectId} action={action} />
      <Refusal error={run.error} />
    </div>
  );
}
