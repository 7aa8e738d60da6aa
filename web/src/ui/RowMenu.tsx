import { MoreOutlined } from "@ant-design/icons";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { IN_ROW } from "./Action";
import { openDialog } from "./Dialogs";
import { MenuButton } from "./MenuButton";

/** One with no `dialog` is a line between the others. */
export type MenuChoice = { label?: string; dialog?: ReactNode; danger?: boolean };

/** A row's rarer actions, each of which opens a dialog. */
export function RowMenu({ name, choices }: { name: string; choices: (MenuChoice | false)[] }) {
  const { t } = useTranslation();
  const items = (opener: HTMLElement | null) =>
    choices
      .filter((choice) => choice !== false)
      .map(({ label, dialog, danger }, key) =>
        dialog ? { key, label, danger, onClick: () => openDialog(dialog, opener) } : { key, type: "divider" as const },
      );
  return (
    <MenuButton
      {...IN_ROW}
      aria-label={t("ui.actionsFor", { name })}
      icon={<MoreOutlined aria-hidden />}
      items={items}
    />
  );
}
