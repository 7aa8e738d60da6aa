import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { Link, useSearchParams } from "react-router";
import { useSession } from "../session/useSession";
import { TableSkeleton } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { OwnClasses, useOwnClasses } from "./OwnClasses";

function ForMember({ children }: { children: ReactNode }) {
  const { t } = useTranslation();
  const { own, isPending } = useOwnClasses();
  if (isPending) return <TableSkeleton />;
  if (own.length === 0) return children;
  return (
    <Page
      title={t("classes.own.title", { count: own.length })}
      actions={<Link to="?fleet=1">{t("classes.own.fleet")}</Link>}
    >
      <OwnClasses />
    </Page>
  );
}

/** A student gets their classes instead of `children`, which are a link away. */
export function FirstPage({ children }: { children: ReactNode }) {
  const [params] = useSearchParams();
  return useSession().user.role === "member" && params.size === 0 ? <ForMember>{children}</ForMember> : children;
}
