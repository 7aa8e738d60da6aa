import { useState, useSyncExternalStore } from "react";

function onScroll(notify: () => void) {
  addEventListener("scroll", notify);
  return () => removeEventListener("scroll", notify);
}

/** Keeps a page of the log as it is while someone points at it or has scrolled into it. */
export function useSteady<Data>(page: string, fresh: Data | undefined) {
  const [pointedAt, setPointedAt] = useState(false);
  const scrolled = useSyncExternalStore(onScroll, () => scrollY > 0);
  const [shown, setShown] = useState<{ page: string; data: Data }>();
  const beingRead = (pointedAt || scrolled) && shown?.page === page;
  if (fresh && fresh !== shown?.data && !beingRead) setShown({ page, data: fresh });
  return {
    data: shown?.data,
    pointerProps: { onPointerEnter: () => setPointedAt(true), onPointerLeave: () => setPointedAt(false) },
    catchUp: fresh && fresh !== shown?.data ? () => setShown({ page, data: fresh }) : undefined,
  };
}
