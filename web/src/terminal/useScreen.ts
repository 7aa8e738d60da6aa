import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { theme } from "antd";
import { useEffect, useState } from "react";
import "@xterm/xterm/css/xterm.css";

/** A terminal that fills `element`, in the page's colours. */
export function useScreen(element: HTMLElement | null) {
  const { token } = theme.useToken();
  const [terminal, setTerminal] = useState<Terminal>();

  useEffect(() => {
    if (!element) return;
    const fontFamily = getComputedStyle(element).fontFamily;
    const made = new Terminal({
      fontFamily,
      fontSize: 13,
      lineHeight: 1.15,
      scrollback: 10_000,
      minimumContrastRatio: 4.5,
    });
    const addon = new FitAddon();
    made.loadAddon(addon);
    made.open(element);
    // Left to the browser: Ctrl+C with a selection copies, and Shift+Tab is the keyboard's way out.
    made.attachCustomKeyEventHandler(({ key, ctrlKey, shiftKey }) => {
      if (ctrlKey && key === "c" && made.hasSelection()) {
        setTimeout(() => made.clearSelection(), 100);
        return false;
      }
      return !(shiftKey && key === "Tab");
    });
    let wasShown = false;
    function fit() {
      const shown = Boolean(element?.offsetWidth); // behind another tab it has no size
      if (shown) addon.fit();
      // Not from someone who is passing along the tabs with the arrow keys.
      if (shown && !wasShown && !document.activeElement?.matches("[role=tab]:focus-visible")) made.focus();
      wasShown = shown;
    }
    fit();
    const observer = new ResizeObserver(fit);
    observer.observe(element);
    setTerminal(made);
    return () => {
      observer.disconnect();
      made.dispose();
    };
  }, [element]);

  useEffect(() => {
    if (!terminal) return;
    terminal.options.theme = {
      background: token.colorBgContainer,
      foreground: token.colorText,
      cursor: token.colorPrimaryText,
      cursorAccent: token.colorBgContainer,
      selectionBackground: token.colorPrimaryBorder,
      red: token.colorErrorText,
      green: token.colorSuccessText,
      yellow: token.colorWarningText,
      blue: token.colorPrimaryText,
    };
  }, [terminal, token]);

  return terminal;
}
