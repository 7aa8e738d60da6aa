import { WarningOutlined } from "@ant-design/icons";
import type { UseQueryResult } from "@tanstack/react-query";
import { Alert, Button, Skeleton } from "antd";
import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { cache } from "../api/cache";
import { streamLost } from "../live/stream";
import { Notice } from "./Notice";

export function TableSkeleton({ rows = 6 }: { rows?: number }) {
  return (
    <div className="panel" style={{ padding: 16 }} aria-busy>
      <Skeleton title={false} paragraph={{ rows, width: "100%" }} />
    </div>
  );
}

type Props<Data> = {
  query: Pick<UseQueryResult<Data>, "data" | "error" | "errorUpdateCount"> & { refetch: () => unknown };
  children: (data: Data) => ReactNode;
};

/** A skeleton, then the data or the cause of the failure. A failed refresh keeps what was loaded. */
export function Loaded<Data>({ query: { data, error, errorUpdateCount, refetch }, children }: Props<Data>) {
  const { t } = useTranslation();
  const bannerSaysWhy = streamLost.use();
  // A query with no data forgets its error each time it polls, which would flash the skeleton.
  const [lastError, setLastError] = useState(error);
  if (error && error !== lastError) setLastError(error);
  function tryAgain() {
    refetch();
    cache.refetchQueries(
      { type: "active", predicate: ({ state }) => state.status === "error" },
      { cancelRefetch: false },
    );
  }
  const retry = <Button onClick={tryAgain}>{t("ui.retry")}</Button>;
  if (data === undefined) {
    if (!lastError || errorUpdateCount === 0) return <TableSkeleton />;
    return (
      <Notice icon={WarningOutlined} tone="bad" title={t("ui.loadFailed")} text={lastError.message}>
        {retry}
      </Notice>
    );
  }
  return (
    <>
      {error && !bannerSaysWhy && <Alert type="warning" showIcon title={error.message} action={retry} />}
      {children(data)}
    </>
  );
}
