import { Tabs } from "antd";
import type { ComponentType } from "react";
import { useSearchParams } from "react-router";
import { useSession } from "../session/useSession";

type Tab = { key: string; label: string; right?: string; Body: ComponentType };

/** Shows those that the user has the right to. The choice is kept in the URL. */
export function PageTabs({ tabs }: { tabs: readonly Tab[] }) {
  const { can } = useSession();
  const shown = tabs.filter(({ right }) => !right || can(right));
  const [params, setParams] = useSearchParams();
  return (
    <Tabs
      destroyOnHidden
      activeKey={(shown.find(({ key }) => key === params.get("tab")) ?? shown[0])?.key}
      // One tab's filters and cursor mean nothing to another.
      onChange={(tab) => setParams(tab === shown[0]?.key ? {} : { tab }, { replace: true })}
      items={shown.map(({ key, label, Body }) => ({
        key,
        label,
        children: (
          <div className="stack">
            <Body />
          </div>
        ),
      }))}
    />
  );
}
