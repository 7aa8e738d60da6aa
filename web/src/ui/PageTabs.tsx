import { Tabs } from "antd";
import type { ComponentType } from "react";
import { useSession } from "../session/useSession";
import { useUrlState } from "./useUrlState";

type Tab = { key: string; label: string; right: string; Body: ComponentType };

/** Shows those that the user has the right to. The choice is kept in the URL. */
export function PageTabs({ tabs }: { tabs: Tab[] }) {
  const { can } = useSession();
  const shown = tabs.filter(({ right }) => can(right));
  const [asked, setAsked] = useUrlState("tab", shown[0]?.key);
  return (
    <Tabs
      destroyOnHidden
      activeKey={(shown.find(({ key }) => key === asked) ?? shown[0])?.key}
      onChange={setAsked}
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
