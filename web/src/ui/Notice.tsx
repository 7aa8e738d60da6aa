import type { ReactNode } from "react";
import type { Icon, Tone } from "./Status";

/** One that is `alone` is all that its page holds, and so gives the page its heading. */
type Props = { icon: Icon; tone?: Tone; title: string; text: string; alone?: boolean; children?: ReactNode };

/** Stands where a list would: it is empty, nothing matches, or it could not be loaded. */
export function Notice({ icon: Icon, tone = "accent", title, text, alone, children }: Props) {
  return (
    <div className={`panel notice ${tone === "bad" ? "load-failed" : ""}`}>
      <Icon aria-hidden data-tone={tone} />
      {alone ? <h1>{title}</h1> : <h2>{title}</h2>}
      <p className="quiet">{text}</p>
      {children}
    </div>
  );
}
