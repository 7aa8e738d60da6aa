import { useTranslation } from "react-i18next";

import { Card, CardList } from "../overview/Card";
import { Clip } from "../ui/Clip";
import { Bar } from "../ui/figures";
import type { Queue } from "./queries";
import "../overview/overview.css";

const MOST_SHOWN = 200;
const LEAST_SHOWN_GPUS = 0.01;

type Props = { title: string; accounts: Queue["users"]; own?: string; beside?: string };

/** Who holds how much: against their quota, or without one, against whoever holds most. */
export function Accounts({ title, accounts, own, beside }: Props) {
  const { t } = useTranslation();
  const most = Math.max(1, ...accounts.map(({ gpus }) => gpus));
  const listed = accounts.filter(({ name }, index) => index < MOST_SHOWN || name === own);
  return (
    <Card className="accounts" title={title} beside={beside}>
      <CardList leftOut={accounts.length - listed.length} emptyText={t("overview.holders.none")}>
        {listed.map(({ id, name, gpus, quota_gpus: quota, waiting, recent_gpus }) => {
          const borrows = quota !== null && gpus > quota;
          return (
            <li key={id}>
              <span className="entry-line">
                <Clip className="row-name" text={name} />
                {name === own && <span className="badge">{t("overview.holders.you")}</span>}
                {borrows && <span className="badge">{t("queue.accounts.over")}</span>}
              </span>
              <span className="meter" data-tone={borrows ? "warning" : quota === null ? "quiet" : "accent"}>
                <Bar percent={Math.min(100, gpus && (100 * gpus) / (quota ?? most))} />
              </span>
              <span className="end">
                {quota === null
                  ? t("overview.gpus", { count: Number(gpus.toFixed(2)) })
                  : t("queue.accounts.ofQuota", { gpus, count: quota })}
              </span>
              <small className="quiet">
                {[
                  (recent_gpus ?? 0) >= LEAST_SHOWN_GPUS && t("queue.accounts.recent", { gpus: recent_gpus }),
                  waiting > 0 && t("queue.accounts.waiting", { waiting }),
                ]
                  .filter(Boolean)
                  .join(" · ")}
              </small>
            </li>
          );
        })}
      </CardList>
    </Card>
  );
}
