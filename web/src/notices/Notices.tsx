import { CloseOutlined, ExclamationCircleFilled, FlagFilled } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App, Button } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link, useMatch } from "react-router";
import { translated } from "../i18n/sentences";
import { KeepButton } from "../load/IdleWarning";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { dismissNotices, noticesQuery } from "./queries";
import "./notices.css";

const GOOD_NEWS = ["task-ended", "class-checked-ready", "class-collected"];

function pageOf({ code, container_id, task_id, sweep_id, class_id }: Record<string, string | null>) {
  if (class_id) return `/containers/classes/${class_id}`;
  if (!container_id && !task_id && code?.startsWith("booking-")) return "/tasks?tab=calendar";
  if (code === "cloned-agent") return "/log";
  if (sweep_id) return `/sweeps/${sweep_id}`;
  if (task_id) return `/tasks/${task_id}`;
  return container_id ? `/containers/${container_id}` : "/files";
}

/** What the hub has told this user about their own work. It floats, so that a new one moves nothing. */
export function Notices() {
  const { t } = useTranslation();
  const { message } = App.useApp();
  // On a task's page, news of ends would lie over the last lines of the log.
  const overALog = useMatch("/tasks/:id");
  const notices = useQuery(noticesQuery).data?.filter(({ code }) => !overALog || code !== "task-ended") ?? [];
  const dismiss = useMutation({ mutationFn: dismissNotices, onError: (error) => void message.error(error.message) });
  const [unfolded, setUnfolded] = useState(false);
  // Whoever runs tasks all day always has news, and all of it would hide a corner of every page.
  const folded = unfolded ? [] : notices.filter(({ code }) => GOOD_NEWS.includes(code)).slice(1);
  const shown = notices.filter((notice) => !folded.includes(notice));
  return (
    <aside className="own-notices" aria-label={t("notices.title")} aria-live="polite">
      {shown.map(({ id, at, code, container_id, task_id, sweep_id, class_id, title, detail }) => (
        <article key={id}>
          {GOOD_NEWS.includes(code) ? (
            <FlagFilled aria-hidden data-tone="accent" />
          ) : (
            <ExclamationCircleFilled aria-hidden data-tone="warning" />
          )}
          <Link className="row-link" to={pageOf({ code, container_id, task_id, sweep_id, class_id })}>
            <Clip text={title ?? t("notices.files")} />
          </Link>
          <span className="quiet" aria-live="off">
            <Age time={at} />
          </span>
          <Button
            type="text"
            size="small"
            aria-label={t("notices.dismiss")}
            icon={<CloseOutlined aria-hidden />}
            onClick={() => dismiss.mutate([id])}
          />
          <p>{translated(detail)}</p>
          {code === "idle-warning" && container_id && (
            <p>
              <KeepButton id={container_id} />
            </p>
          )}
        </article>
      ))}
      {notices.length > 1 && (
        <footer>
          {folded.length > 0 && (
            <Button type="text" size="small" onClick={() => setUnfolded(true)}>
              {t("notices.more", { count: folded.length })}
            </Button>
          )}
          <Button
            type="text"
            size="small"
            onClick={() =>
              dismiss.mutate(
                notices.map(({ id }) => id),
                { onSuccess: () => setUnfolded(false) },
              )
            }
          >
            {t("notices.dismissAll")}
          </Button>
        </footer>
      )}
    </aside>
  );
}
