import { Tooltip } from "antd";
import { type ReactNode, useId, useState } from "react";

/** Says why, to the pointer and to the keyboard. The tooltip exists only while it shows, as a long list has many. */
export function Explained({ why, className = "", children }: { why: string; className?: string; children: ReactNode }) {
  const [shown, setShown] = useState(false);
  const id = useId();
  const [show, hide] = [() => setShown(true), () => setShown(false)];
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only shows the explanation
    <span
      className={`popup-place ${className}`}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: what it holds takes no focus, so the keyboard needs this
      tabIndex={0}
      aria-describedby={shown ? id : undefined}
      onMouseEnter={show}
      onMouseLeave={hide}
      onFocus={show}
      onBlur={hide}
      onKeyDown={({ key }) => key === "Escape" && hide()}
    >
      {children}
      {shown && (
        <Tooltip open id={id} title={why}>
          <span className="popup-anchor" />
        </Tooltip>
      )}
    </span>
  );
}
