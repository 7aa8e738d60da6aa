import type { KeyboardEvent } from "react";

/** For an element that scrolls by itself, which the keyboard can do only where it has the focus. */
export const SCROLLS = { tabIndex: 0 };

/** For a chart: the arrow keys, Home and End do what the pointer does. With no step chosen, they start at the last. */
export function stepsByKeys(step: number | null, count: number, onStep: (step: number | null) => void) {
  const last = count - 1;
  const at = step ?? last;
  return {
    tabIndex: 0,
    onBlur: () => onStep(null),
    onKeyDown(event: KeyboardEvent) {
      const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
      if (next === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      onStep(Math.max(0, Math.min(last, next)));
    },
  };
}

/** For a field that holds a name or an address, which a browser must not mend or fill in. */
export const VERBATIM = { autoComplete: "off", autoCapitalize: "none", spellCheck: false };
