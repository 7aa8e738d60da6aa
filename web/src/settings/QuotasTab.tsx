import { HomeSettings } from "../homes/HomeSettings";
import { QueueSettings } from "../quotas/QueueSettings";

export function QuotasTab() {
  return (
    <>
      <QueueSettings />
      <HomeSettings />
    </>
  );
}
