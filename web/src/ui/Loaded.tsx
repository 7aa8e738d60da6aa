import { CompassOutlined, WarningOutlined } from "@ant-design/icons";
import type { UseQueryResult } from "@tanstack/react-query";
import { Alert, Skeleton } from "antd";
import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { cache } from "../api/cache";
import { ApiError } from "../api/client";
import { streamLost } from "../live/stream";
import { AtOnce } from "./AtOnce";
import { Notice } from "./Notice";
import { Page } from "./Page";

export function TableSkeleton({ rows = 6 }: { rows?: number }) {
  return (
    <div className="panel" style={{ padding: 16 }} aria-busy>
      <Skeleton title={false} paragraph={{ rows, width: "100%" }} />
    </div>
  );
}

/** Asks again for everything on the page that has failed. It spins meanwhile, as the answer may be the same. */
export function Retry({ refetch }: { refetch: () => unknown }) {
  const { t } = useTranslation();
  const tryAgain = () =>
    Promise.all([
      refetch(),
      cache.refetchQueries(
        { type: "active", predicate: ({ state }) => state.status === "error" },
        { cancelRefetch: false },
      ),
    ]);
  return <AtOnce action={tryAgain}>{t("ui.retry")}</AtOnce>;
}

type Props<Data> = {
  query: Pick<UseQueryResult<Data>, "data" | "error" | "errorUpdateCount"> & { refetch: () => unknown };
  /** For a whole page that is named after what it loads: the list that it belongs to, whose name heads a failure. */
  parent?: { to: string; title: string };
  children: (data: Data) => ReactNode;
};

/** A skeleton, then the data or the cause of the failure. A failed refresh keeps what was loaded. */
export function Loaded<Data>({ query: { data, error, errorUpdateCount, refetch }, parent, children }: Props<Data>) {
  const { t } = useTranslation();
  const bannerSaysWhy = streamLost.use();
  // A query with no data forgets its error each time it polls, which would flash the skeleton.
  const [lastError, setLastError] = useState(error);
  if (error && error !== lastError) setLastError(error);
  const retry = <Retry refetch={refetch} />;
  if (data === undefined) {
    if (!lastError || errorUpdateCount === 0) return <TableSkeleton />;
    const failed = (
      <Notice icon={WarningOutlined} tone="bad" title={t("ui.loadFailed")} text={lastError.message}>
        {retry}
      </Notice>
    );
    if (!parent) return failed;
    return (
      <Page title={parent.title}>
        {lastError instanceof ApiError && lastError.status === 404 ? (
          <Notice icon={CompassOutlined} tone="quiet" title={t("ui.notFound")} text={lastError.message}>
            <Link to={parent.to}>{t("ui.backToList")}</Link>
          </Notice>
        ) : (
          failed
        )}
      </Page>
    );
  }
  return (
    <>
      {error && !bannerSaysWhy && <Alert type="warning" showIcon title={error.message} action={retry} />}
      {children(data)}
    </>
  );
}
