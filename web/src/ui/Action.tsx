import { Button, type ButtonProps } from "antd";
import type { Ref } from "react";
import { Explained } from "./Explained";

export type ActionProps = ButtonProps & {
  /** Why it cannot be done now. */
  blockedBy?: string | false;
  /** Looks as `IN_ROW` does, at a fraction of the cost, but has no icon and no spinner. For rows that scroll by. */
  plain?: boolean;
  ref?: Ref<HTMLButtonElement>;
};

/** The look of a button in a table's row. */
export const IN_ROW = { type: "text", size: "small" } as const;

function PlainButton({ danger, type: _, ...props }: ActionProps) {
  return <button type="button" className="row-action" data-danger={danger} {...props} />;
}

/** A button that says why it is disabled, to the pointer and to the keyboard. */
export function Action({ blockedBy, plain, ...props }: ActionProps) {
  const Drawn = plain ? PlainButton : Button;
  if (!blockedBy) return <Drawn {...props} />;
  return (
    <Explained why={blockedBy}>
      <Drawn {...props} disabled style={{ pointerEvents: "none" }} />
    </Explained>
  );
}
