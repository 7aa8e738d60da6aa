import { Modal, type ModalProps } from "antd";
import { type ReactNode, useLayoutEffect } from "react";
import { useLocation } from "react-router";
import { createStore } from "./store";

// Kept apart from the row that opened it, since a row is unmounted when it scrolls away or leaves a filter.
const shown = createStore<{ dialog: ReactNode; opener: Element | null } | null>(null);

export function openDialog(dialog: ReactNode, opener = document.activeElement) {
  shown.set({ dialog, opener });
}

export function closeDialog() {
  const opener = shown.get()?.opener;
  shown.set(null);
  // The dialog holds on to the focus until it has gone. A busy page may get here only after the next key or click.
  setTimeout(() => {
    const typing = document.activeElement?.matches("input, textarea");
    if (opener instanceof HTMLElement && !shown.get() && !typing) opener.focus({ preventScroll: true });
  });
}

export const dialogIsOpen = () => shown.get() !== null;

export function DialogOutlet() {
  const { pathname } = useLocation();
  // A passive effect could run late enough to close a dialog of the next page.
  useLayoutEffect(() => () => shown.set(null), [pathname]);
  return shown.use()?.dialog;
}

/** The focus starts on the first element that has `data-autofocus`. */
export function Dialog({ children, ...props }: ModalProps) {
  return (
    <Modal open width={460} mask={{ closable: false }} onCancel={closeDialog} footer={null} {...props}>
      <div className="stack" ref={focusFirst}>
        {children}
      </div>
    </Modal>
  );
}

function focusFirst(content: HTMLElement | null) {
  // Ant Design moves the focus to the dialog's frame as it opens. Whoever has reached a field by then keeps it.
  setTimeout(() => {
    if (!content?.contains(document.activeElement)) content?.querySelector<HTMLElement>("[data-autofocus]")?.focus();
  });
}

export function DialogButtons({ children }: { children: ReactNode }) {
  return <div className="inline push dialog-buttons">{children}</div>;
}
