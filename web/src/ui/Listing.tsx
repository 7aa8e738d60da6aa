import { PlusOutlined } from "@ant-design/icons";
import { Button } from "antd";
import type { ComponentProps, ReactNode } from "react";
import { openDialog } from "./Dialogs";
import { Loaded } from "./Loaded";
import { Notice } from "./Notice";
import type { Icon } from "./Status";
import "./parts.css";

export function AddButton({ dialog, children }: { dialog: ReactNode; children: string }) {
  return (
    <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => openDialog(dialog)}>
      {children}
    </Button>
  );
}

type Props<Item> = {
  query: ComponentProps<typeof Loaded<Item[]>>["query"];
  icon: Icon;
  emptyTitle: string;
  /** What the things are for. */
  intro: string;
  add: ReactNode;
  children: (items: Item[]) => ReactNode;
};

/** A short list that people add to. Its purpose and its button stand above it, or in its place while it is empty. */
export function Listing<Item>({ query, icon, emptyTitle, intro, add, children }: Props<Item>) {
  return (
    <Loaded query={query}>
      {(items) =>
        items.length === 0 ? (
          <Notice icon={icon} title={emptyTitle} text={intro}>
            {add}
          </Notice>
        ) : (
          <>
            <div className="inline listing-intro">
              <p className="quiet">{intro}</p>
              {add}
            </div>
            {children(items)}
          </>
        )
      }
    </Loaded>
  );
}
