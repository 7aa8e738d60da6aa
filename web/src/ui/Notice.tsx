import type { ReactNode } from "react";
import type { Icon, Tone } from "./Status";

type Props = { icon: Icon; tone?: Tone; title: string; text: string; children?: ReactNode };

/** Stands where a list would: it is empty, nothing matches, or it could not be loaded. */
export function Notice({ icon: Icon, tone = "accent", title, text, children }: Props) {
  return (
    <div className="panel notice">
      <Icon aria-hidden data-tone={tone} />
      <h2>{title}</h2>
      <p className="quiet">{text}</p>
      {children}
    </div>
  );
}
