import { Collapse } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import "./parts.css";

/** The fields that most people leave alone. They are part of the form while it is folded too. */
export function MoreFields({ label, children }: { label?: string; children: ReactNode }) {
  const { t } = useTranslation();
  const items = [{ key: "more", label: label ?? t("ui.moreFields"), forceRender: true, children }];
  return <Collapse ghost className="more-fields" items={items} />;
}
