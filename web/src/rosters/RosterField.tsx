import { useMutation } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { FileDrop } from "../ui/FileDrop";
import { Refusal } from "../ui/Refusal";
import { Layout } from "./Layout";
import { People, Problems } from "./People";
import { type Choices, type Imported, sendRoster } from "./queries";
import "./rosters.css";

export type Roster = { file: File; choices: Choices; preview: Imported };
type Props = {
  value?: Roster;
  onChange?: (roster?: Roster) => void;
  projectId?: string;
  /** Beside the button for another file. It is told whether a changed preview is on its way. */
  action?: (roster: Roster, changing: boolean) => ReactNode;
};

/** The guess has been on the screen, so importing is choosing it. */
export const importRoster = ({ file, choices, preview: { encoding, sheet } }: Roster, projectId?: string) =>
  sendRoster(file, { ...choices, encoding, sheet, project_id: projectId });

/** A file or pasted text, and a preview in which its reading can be changed. Nobody is imported yet. */
export function RosterField({ value, onChange, projectId, action }: Props) {
  const { t } = useTranslation();
  const [pasted, setPasted] = useState("");
  const [showsLayout, setShowsLayout] = useState(false);
  // The value changes only on success, so that a refused choice leaves the controls with which to take it back.
  const look = useMutation({
    mutationFn: ({ file, choices }: Omit<Roster, "preview">) =>
      sendRoster(file, { ...choices, project_id: projectId, dry_run: true }),
  });
  const show = (file: File, choices: Choices = {}) =>
    look.mutate({ file, choices }, { onSuccess: (preview) => onChange?.({ file, choices, preview }) });
  const showPasted = () => pasted.trim() && !look.isPending && show(new File([pasted], t("rosters.pasted")));
  function startAgain() {
    look.reset();
    setPasted("");
    onChange?.(undefined);
  }

  if (!value) {
    return (
      <div className="stack">
        <FileDrop title={t("rosters.choose")} text={t("rosters.chooseText")} onFile={show} />
        <Input.TextArea
          aria-label={t("rosters.paste")}
          placeholder={t("rosters.paste")}
          autoSize={{ minRows: 2, maxRows: 6 }}
          wrap={pasted ? "off" : "soft"}
          data-autofocus
          value={pasted}
          onChange={({ target }) => setPasted(target.value)}
          onBlur={showPasted}
        />
        <Refusal error={look.error} />
        {pasted.trim() && (
          <div className="inline push">
            <Button type="primary" loading={look.isPending} onClick={showPasted}>
              {t("rosters.preview")}
            </Button>
          </div>
        )}
      </div>
    );
  }
  const { file, choices, preview } = value;
  const isDoubtful = preview.problems.length > 0 || Object.keys(choices).length > 0;
  return (
    <div className="stack">
      {(showsLayout || isDoubtful) && (
        <Layout name={file.name} preview={preview} onChoose={(more) => show(file, { ...choices, ...more })} />
      )}
      <Problems problems={preview.problems} />
      <People result={preview} />
      <Refusal error={look.error} />
      <div className="inline push">
        {!(showsLayout || isDoubtful) && <Button onClick={() => setShowsLayout(true)}>{t("rosters.layout")}</Button>}
        <Button onClick={startAgain}>{t("rosters.another")}</Button>
        {action?.(value, look.isPending)}
      </div>
    </div>
  );
}
