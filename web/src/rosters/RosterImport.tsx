import { useMutation } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { Action } from "../ui/Action";
import { FileDrop } from "../ui/FileDrop";
import { Refusal } from "../ui/Refusal";
import { Layout } from "./Layout";
import { People, Problems } from "./People";
import { type Choices, type Imported, sendRoster } from "./queries";
import "./rosters.css";

type Asked = { file: File; choices: Choices };
type Props = { projectId?: string; onImported: (result: Imported) => void };

/** A file or pasted text, a preview in which its reading can be changed, and the import. */
export function RosterImport({ projectId, onImported }: Props) {
  const { t } = useTranslation();
  const [pasted, setPasted] = useState("");
  // Kept apart from the request, so that a refused choice leaves the controls with which to take it back.
  const [shown, setShown] = useState<Asked & { preview: Imported }>();
  const look = useMutation({
    mutationFn: ({ file, choices }: Asked) => sendRoster(file, { ...choices, project_id: projectId, dry_run: true }),
  });
  const run = useMutation({
    mutationFn: ({ file, choices }: Asked) => sendRoster(file, { ...choices, project_id: projectId }),
    onSuccess(result) {
      refresh("users");
      refresh("projects");
      setShown(undefined);
      setPasted("");
      onImported(result);
    },
  });
  function show(file: File, choices: Choices = {}) {
    run.reset();
    look.mutate({ file, choices }, { onSuccess: (preview) => setShown({ file, choices, preview }) });
  }
  function startAgain() {
    look.reset();
    setShown(undefined);
  }

  if (!shown) {
    return (
      <div className="stack">
        <FileDrop title={t("rosters.choose")} text={t("rosters.chooseText")} onFile={show} />
        <Input.TextArea
          aria-label={t("rosters.paste")}
          placeholder={t("rosters.paste")}
          rows={4}
          wrap="off"
          value={pasted}
          onChange={({ target }) => setPasted(target.value)}
        />
        <Refusal error={look.error} />
        <div className="inline push">
          <Action
            type="primary"
            blockedBy={!pasted.trim() && !look.isPending && t("rosters.nothingPasted")}
            loading={look.isPending}
            onClick={() => show(new File([pasted], t("rosters.pasted")))}
          >
            {t("rosters.preview")}
          </Action>
        </div>
      </div>
    );
  }
  const { file, choices, preview } = shown;
  // The guess has been on the screen, so importing is choosing it.
  const settled = { ...choices, encoding: preview.encoding, sheet: preview.sheet };
  return (
    <div className="stack">
      <Layout name={file.name} preview={preview} onChoose={(more) => show(file, { ...choices, ...more })} />
      <Problems problems={preview.problems} />
      <People result={preview} />
      <Refusal error={look.error ?? run.error} />
      <div className="inline push">
        <Button onClick={startAgain}>{t("rosters.another")}</Button>
        <Action
          type="primary"
          blockedBy={preview.people.length === 0 && t("rosters.nobody")}
          loading={look.isPending || run.isPending}
          onClick={() => run.mutate({ file, choices: settled })}
        >
          {t("rosters.import", { count: preview.people.length })}
        </Action>
      </div>
    </div>
  );
}
