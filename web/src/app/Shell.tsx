import { DisconnectOutlined, WarningOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { Suspense, useEffect } from "react";
import { ErrorBoundary, type FallbackProps } from "react-error-boundary";
import { useTranslation } from "react-i18next";
import { Link, useLocation, useNavigationType } from "react-router";
import { AlertBell } from "../alerts/AlertBell";
import { RestoreBanner } from "../backups/RestoreBanner";
import { openStream, streamLost } from "../live/stream";
import { Notices } from "../notices/Notices";
import { UserMenu } from "../session/UserMenu";
import { MeContext, meQuery } from "../session/useSession";
import { Brand } from "../ui/Brand";
import { DialogOutlet } from "../ui/Dialogs";
import { Loaded, TableSkeleton } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Status } from "../ui/Status";
import { JumpButton } from "./Jump";
import { Pages, useSections } from "./pages";
import "./shell.css";

function TopBar() {
  const { t } = useTranslation();
  const first = `/${useLocation().pathname.split("/")[1]}`;
  return (
    <header className="top-bar">
      {/* Not a link, whose fragment would be a step in the browser's history. */}
      <Button className="skip-link" type="primary" onClick={() => document.querySelector("main")?.focus()}>
        {t("app.skip")}
      </Button>
      <Link to="/">
        <Brand />
      </Link>
      <nav aria-label={t("app.navigation")}>
        {useSections().map(({ path, title, icon: Icon, also = [] }) => (
          <Link key={path} to={path} aria-current={[path, ...also].includes(first) ? "page" : undefined}>
            <Icon aria-hidden />
            {title}
          </Link>
        ))}
      </nav>
      <div className="inline push">
        <JumpButton />
        <AlertBell />
        <UserMenu />
      </div>
    </header>
  );
}

function Crashed({ error }: FallbackProps) {
  const { t } = useTranslation();
  return (
    <Notice alone icon={WarningOutlined} tone="bad" title={t("app.crashed")} text={String(error)}>
      <Button onClick={() => location.reload()}>{t("app.reload")}</Button>
    </Notice>
  );
}

/** What led to a new page has often gone with the old one. Tab would then begin again at the navigation. */
function catchFocus() {
  // A dialog holds on to the focus until it has gone.
  setTimeout(() => {
    const held = document.activeElement;
    if (held === document.body || !held?.getClientRects().length)
      document.querySelector("main")?.focus({ preventScroll: true });
  });
}

export function Shell() {
  const { t } = useTranslation();
  const me = useQuery(meQuery);
  const lost = streamLost.use();
  const { pathname } = useLocation();
  useEffect(openStream, []);
  useEffect(() => void scrollTo(0, 0), [pathname]);
  const followed = useNavigationType() === "PUSH" && pathname;
  useEffect(() => {
    if (followed) catchFocus();
  }, [followed]);

  if (!me.data) {
    return (
      <main className="page stack">
        <Loaded query={me}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <MeContext value={me.data}>
      <TopBar />
      {lost && (
        <div className="lost-banner" role="alert">
          <Status tone="warning" icon={DisconnectOutlined}>
            {t("app.streamLost")}
          </Status>
        </div>
      )}
      <main className={`page stack ${lost ? "stream-lost" : ""}`} tabIndex={-1}>
        <ErrorBoundary FallbackComponent={Crashed} resetKeys={[pathname]}>
          <RestoreBanner />
          <Suspense fallback={<TableSkeleton />}>
            <Pages />
          </Suspense>
          <DialogOutlet />
        </ErrorBoundary>
      </main>
      <Notices />
    </MeContext>
  );
}
