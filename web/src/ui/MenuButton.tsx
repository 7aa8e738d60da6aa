import { Dropdown, type MenuProps } from "antd";
import { useRef, useState } from "react";
import { Action, type ActionProps } from "./Action";

/** `items` is given the button, for a dialog to return the focus to. */
type Props = ActionProps & { items: (opener: HTMLElement | null) => MenuProps["items"] };

/** The menu exists only while it is open, since each row of a long list may have one. */
export function MenuButton({ items, ...look }: Props) {
  const button = useRef<HTMLButtonElement>(null);
  const [open, setOpen] = useState(false);
  function close() {
    setOpen(false);
    button.current?.focus({ preventScroll: true });
  }
  return (
    <span className="popup-place">
      <Action {...look} ref={button} aria-haspopup="menu" aria-expanded={open} onClick={() => setOpen(!open)} />
      {open && (
        <Dropdown
          open
          autoFocus
          trigger={["click"]}
          placement="bottomRight"
          onOpenChange={close}
          // Or the Enter that chose an item would go on to press whatever has the focus next.
          menu={{ items: items(button.current), onClick: ({ domEvent }) => domEvent.preventDefault() }}
        >
          <span className="popup-anchor" />
        </Dropdown>
      )}
    </span>
  );
}
