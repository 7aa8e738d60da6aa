import { type ComponentType, lazy, useState } from "react";
import { cache } from "../api/cache";
import { token } from "../api/token";
import { fleetQuery } from "../servers/queries";
import { meQuery } from "../session/useSession";

const loaders = new Map<string, () => Promise<unknown>>();

/** Like `lazy`, but ready for the first drawing of a visit to `path`. React would show its skeleton for 300 ms. */
export function earlyPage(path: string, load: () => Promise<{ default: ComponentType }>) {
  let Ready: ComponentType = lazy(load);
  loaders.set(path, async () => {
    Ready = (await load()).default;
  });
  return function Page() {
    const [Shown] = useState(() => Ready);
    return <Shown />;
  };
}

/** Asks at once for what the first page would ask for one after the other. Failures show when it asks again. */
export async function beginEarly() {
  if (!token.get()) return;
  cache.prefetchQuery(meQuery);
  if (location.pathname === "/servers") cache.prefetchQuery(fleetQuery);
  await loaders
    .get(location.pathname)?.()
    .catch(() => null);
}
