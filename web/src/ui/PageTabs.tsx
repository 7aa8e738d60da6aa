import { Tabs } from "antd";
import { type ComponentType, Suspense } from "react";
import { useSearchParams } from "react-router";
import { useSession } from "../session/useSession";
import { TableSkeleton } from "./Loaded";

import "./parts.css";

/** One with `keep` stays alive while another is shown. */
type Tab<Given> = { key: string; label: string; right?: string; keep?: boolean; Body: ComponentType<Given> };

/** Shows those that the user has the right to, each with the props `given`. The choice is kept in the URL. */
export function PageTabs<Given extends object>({
  tabs,
  given = {} as Given,
}: {
  tabs: readonly Tab<Given>[];
  given?: Given;
}) {
  const { can } = useSession();
  const shown = tabs.filter(({ right }) => !right || can(right));
  const [params, setParams] = useSearchParams();
  return (
    <Tabs
      activeKey={(shown.find(({ key }) => key === params.get("tab")) ?? shown[0])?.key}
      // One tab's filters and cursor mean nothing to another.
      onChange={(tab) => setParams(tab === shown[0]?.key ? {} : { tab }, { replace: true })}
      items={shown.map(({ key, label, keep, Body }) => ({
        key,
        label,
        destroyOnHidden: !keep,
        children: (
          <div className="stack">
            <Suspense fallback={<TableSkeleton />}>
              <Body {...given} />
            </Suspense>
          </div>
        ),
      }))}
    />
  );
}
