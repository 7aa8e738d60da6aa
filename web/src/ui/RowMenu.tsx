import { MoreOutlined } from "@ant-design/icons";
import { Button, Dropdown } from "antd";
import { type ReactNode, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { IN_ROW } from "./Action";
import { openDialog } from "./Dialogs";

/** One with no `dialog` is a line between the others. */
export type MenuChoice = { label?: string; dialog?: ReactNode; danger?: boolean };

/** A row's rarer actions, each of which opens a dialog. The menu exists only while it is open. */
export function RowMenu({ name, choices }: { name: string; choices: (MenuChoice | false)[] }) {
  const { t } = useTranslation();
  const button = useRef<HTMLButtonElement>(null);
  const [open, setOpen] = useState(false);
  function close() {
    setOpen(false);
    button.current?.focus({ preventScroll: true });
  }
  const items = choices
    .filter((choice) => choice !== false)
    .map(({ label, dialog, danger }, key) =>
      dialog
        ? { key, label, danger, onClick: () => openDialog(dialog, button.current) }
        : { key, type: "divider" as const },
    );
  return (
    <span className="popup-place">
      <Button
        {...IN_ROW}
        ref={button}
        aria-label={t("ui.actionsFor", { name })}
        aria-haspopup="menu"
        aria-expanded={open}
        icon={<MoreOutlined aria-hidden />}
        onClick={() => setOpen(!open)}
      />
      {open && (
        <Dropdown
          open
          autoFocus
          trigger={["click"]}
          placement="bottomRight"
          onOpenChange={close}
          // Or the Enter that chose an item would go on to press whatever has the focus next.
          menu={{ items, onClick: ({ domEvent }) => domEvent.preventDefault() }}
        >
          <span className="popup-anchor" />
        </Dropdown>
      )}
    </span>
  );
}
