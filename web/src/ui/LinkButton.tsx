import { useHref, useLinkClickHandler } from "react-router";
import { Action, type ActionProps } from "./Action";

/** Looks like a button, and is a real link to another page. */
export function LinkButton({ to, ...look }: ActionProps & { to: string }) {
  return <Action {...look} href={useHref(to)} onClick={useLinkClickHandler<HTMLElement>(to)} />;
}
