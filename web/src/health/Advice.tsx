import { ExclamationCircleOutlined, WarningFilled } from "@ant-design/icons";
import { t } from "i18next";
import { type ReactNode, useState } from "react";
import { translated } from "../i18n/sentences";
import { CopyLine } from "../ui/CopyLine";
import { Status } from "../ui/Status";
import type { Concern } from "./concerns";
import "./health.css";

export const LOOKS = {
  bad: { tone: "bad", icon: WarningFilled },
  warning: { tone: "warning", icon: ExclamationCircleOutlined },
} as const;

export function Cure({ cure, command, children }: Pick<Concern, "cure" | "command"> & { children?: ReactNode }) {
  return (
    <div className="cure">
      {cure && <p>{translated(cure)}</p>}
      {command && <CopyLine small text={command} />}
      {children}
    </div>
  );
}

/** The cause, with the cure written out beneath it. */
export function Advice({
  concern: { tone, cause, cure, command },
  children,
}: {
  concern: Concern;
  children?: ReactNode;
}) {
  return (
    <div className="advice" data-level={tone}>
      <Status {...LOOKS[tone]}>{translated(cause)}</Status>
      <Cure cure={cure} command={command}>
        {children}
      </Cure>
    </div>
  );
}

/** The same on one line, for a list, with the cure a click away. */
export function AdviceLine({
  concern: { tone, cause, cure, command },
  subject,
}: {
  concern: Concern;
  subject?: string;
}) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <p className="note-line">
        <Status {...LOOKS[tone]}>
          {subject && <b>{subject}</b>}
          {translated(cause)}{" "}
          {cure && (
            <button type="button" className="text-link" aria-expanded={open} onClick={() => setOpen(!open)}>
              {t("health.whatToDo")}
            </button>
          )}
        </Status>
      </p>
      {open && <Cure cure={cure} command={command} />}
    </>
  );
}
