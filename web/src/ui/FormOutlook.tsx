import type { ReactNode } from "react";
import "./parts.css";

/** Above a form's buttons: what submitting it would lead to. */
export function FormOutlook({ stale, children }: { stale: boolean; children: ReactNode }) {
  return (
    <div className={`panel form-outlook ${stale ? "stale" : ""}`} role="status">
      {children}
    </div>
  );
}
