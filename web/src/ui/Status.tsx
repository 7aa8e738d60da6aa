import { type ComponentType, memo, type ReactNode } from "react";

export type Tone = "good" | "warning" | "bad" | "accent" | "quiet";
export type Icon = ComponentType<{ "aria-hidden"?: boolean; "data-tone"?: Tone }>;
export type Look = { tone: Tone; icon: Icon };

/** A state as an icon and a word, so that colour is never the only signal. */
export const Status = memo(function Status({ tone, icon: Icon, children }: Look & { children: ReactNode }) {
  return (
    <span className="status" data-tone={tone}>
      <Icon aria-hidden />
      <span>{children}</span>
    </span>
  );
});
