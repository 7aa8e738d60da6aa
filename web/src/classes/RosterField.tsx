import { useMutation } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Layout } from "../rosters/Layout";
import { People, Problems } from "../rosters/People";
import { type Choices, type Imported, sendRoster } from "../rosters/queries";
import { FileDrop } from "../ui/FileDrop";
import { Refusal } from "../ui/Refusal";
import "../rosters/rosters.css";

export type Roster = { file: File; choices: Choices; preview: Imported };
type Props = { value?: Roster; onChange?: (roster?: Roster) => void };

/** A roster and its preview, as a form's value. Nobody is imported yet. */
export function RosterField({ value, onChange }: Props) {
  const { t } = useTranslation();
  const [pasted, setPasted] = useState("");
  const look = useMutation({
    mutationFn: async ({ file, choices }: Omit<Roster, "preview">) => ({
      file,
      choices,
      preview: await sendRoster(file, { ...choices, dry_run: true }),
    }),
  });
  const show = (file: File, choices: Choices = {}) =>
    look.mutate({ file, choices }, { onSuccess: (got) => onChange?.(got) });
  if (!value) {
    return (
      <div className="stack">
        <FileDrop title={t("rosters.choose")} text={t("rosters.chooseText")} onFile={show} />
        <Input.TextArea
          aria-label={t("rosters.paste")}
          placeholder={t("rosters.paste")}
          rows={2}
          wrap="off"
          value={pasted}
          onChange={({ target }) => setPasted(target.value)}
          onBlur={() => pasted.trim() && show(new File([pasted], t("rosters.pasted")))}
        />
        <Refusal error={look.error} />
      </div>
    );
  }
  const { file, choices, preview } = value;
  return (
    <div className="stack">
      <Layout name={file.name} preview={preview} onChoose={(more) => show(file, { ...choices, ...more })} />
      <Problems problems={preview.problems} />
      <People result={preview} />
      <Refusal error={look.error} />
      <div>
        <Button onClick={() => onChange?.(undefined)}>{t("rosters.another")}</Button>
      </div>
    </div>
  );
}
