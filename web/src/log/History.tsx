import { HistoryOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Tooltip } from "antd";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { useSession } from "../session/useSession";
import { IN_ROW } from "../ui/Action";
import { Dialog, openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Line } from "../ui/Table";
import { useColumns } from "./columns";
import { logQuery } from "./queries";
import "./log.css";

const SHOWN = 25;

/** The id of anything or the name of an image, or else a username. */
type Subject = { about: string } | { user: string };

/** The newest log entries about one thing, live. */
export function History(subject: Subject) {
  const { t } = useTranslation();
  const seesAll = useSession().can("everyone.manage");
  const columns = useColumns("address", "server");
  const query = useQuery(logQuery({ ...subject, limit: SHOWN }));
  return (
    <Loaded query={query}>
      {({ items, next }) => (
        <>
          <div className="panel log-entries log-history">
            {items.length === 0 ? (
              <p className="quiet">{t("log.noHistory")}</p>
            ) : (
              <table className="table" aria-label={t("log.history")}>
                <thead>
                  <tr>
                    {columns.map(({ key, title, width }) => (
                      <th key={key} style={{ width }}>
                        {title}
                      </th>
                    ))}
                  </tr>
                </thead>
                {items.map((entry, index) => (
                  <tbody key={entry.id} data-index={index}>
                    <Line row={entry} columns={columns} />
                  </tbody>
                ))}
              </table>
            )}
          </div>
          <div className="inline">
            {!seesAll && <span className="quiet">{t("log.onlyOwn")}</span>}
            {items.length > 0 && (
              <Link className="push" to={`/log?${new URLSearchParams(subject)}`}>
                {next ? t("log.olderInLog") : t("log.openInLog")}
              </Link>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}

export function HistoryDialog({ title, ...subject }: Subject & { title: string }) {
  const { t } = useTranslation();
  return (
    <Dialog title={t("log.historyOf", { title })} width={1100}>
      <History {...subject} />
    </Dialog>
  );
}

/** For a row, or for the header of a page that has no tabs. */
export function HistoryAction({ title, inHeader, ...subject }: Subject & { title: string; inHeader?: boolean }) {
  const { t } = useTranslation();
  const show = () => openDialog(<HistoryDialog title={title} {...subject} />);
  const icon = <HistoryOutlined aria-hidden />;
  return inHeader ? (
    <Button icon={icon} onClick={show}>
      {t("log.history")}
    </Button>
  ) : (
    <Tooltip title={t("log.history")}>
      <Button {...IN_ROW} aria-label={t("log.history")} icon={icon} onClick={show} />
    </Tooltip>
  );
}
