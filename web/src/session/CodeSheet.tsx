import { PrinterOutlined } from "@ant-design/icons";
import { useMutation } from "@tanstack/react-query";
import { Alert, Button, Checkbox } from "antd";
import { useState } from "react";
import { createPortal } from "react-dom";
import { useTranslation } from "react-i18next";
import { api, body, type Schemas } from "../api/client";
import { formatList, formatMinute } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { SCROLLS } from "../ui/keyboard";
import { Refusal } from "../ui/Refusal";
import "./codes.css";

type Sheet = Schemas["CodeSheet"];
type Person = { id: string; username: string };

function Slips({ sheet: { codes, url } }: { sheet: Sheet }) {
  const { t } = useTranslation();
  return (
    <ul className="slips" aria-label={t("session.codes.title")}>
      {codes.map(({ user_id, full_name, username, code, expires_at }) => (
        <li key={user_id}>
          <strong>{full_name ?? username}</strong>
          <dl>
            <dt>{t("session.codes.address")}</dt>
            <dd>{url}</dd>
            <dt>{t("session.username")}</dt>
            <dd>
              <code>{username}</code>
            </dd>
            <dt>{t("session.password")}</dt>
            <dd>
              <code>{code}</code>
            </dd>
          </dl>
          <small>{t("session.codes.once", { time: formatMinute(expires_at) })}</small>
        </li>
      ))}
    </ul>
  );
}

function Skipped({ sheet }: { sheet: Sheet }) {
  const { t } = useTranslation();
  return [...new Set(sheet.skipped.map(({ reason }) => reason))].map((reason) => {
    const names = sheet.skipped.filter((each) => each.reason === reason).map(({ username }) => username);
    return (
      <Alert
        key={reason}
        showIcon
        title={t("session.codes.none", { names: formatList(names), reason: translated(reason) })}
      />
    );
  });
}

const issue = (user_ids: string[], reset = false) =>
  body(api.POST("/api/v1/sign-in-codes", { body: { user_ids, reset } }));

/** New accounts have no earlier code to end, so nobody is asked first. After a failure the dialog offers another try. */
export async function openFirstCodes(userIds: string[], older: Person[] = []) {
  const made = await issue(userIds).catch(() => undefined);
  openDialog(<CodeSheet userIds={userIds} made={made} older={older} />);
}

/** `older` are accounts with no password, whose owners may or may not hold an earlier code. */
type Props = { userIds: string[]; forgotten?: boolean; made?: Sheet; older?: Person[] };

/** A dialog that makes sign-in codes, and prints them as slips to cut apart. */
export function CodeSheet({ userIds, forgotten = false, made, older = [] }: Props) {
  const { t } = useTranslation();
  const [reset, setReset] = useState(forgotten);
  // Only on a click, since new codes end those that were handed out.
  const {
    mutate,
    data = made,
    error,
    isPending,
  } = useMutation({
    mutationFn: () => issue(userIds, reset),
    gcTime: 0,
  });
  const sheet = data?.codes.length ? data : undefined;
  const unserved = older.filter(({ id }) => !(data && userIds.includes(id))).map(({ username }) => username);
  return (
    <Dialog title={t("session.codes.title")} width={sheet && sheet.codes.length > 1 ? 760 : 480}>
      <p>{sheet ? t("session.codes.shownOnce") : t("session.codes.intro", { count: userIds.length })}</p>
      {!sheet && !forgotten && (
        <Checkbox checked={reset} onChange={({ target }) => setReset(target.checked)}>
          {t("session.codes.reset")}
        </Checkbox>
      )}
      {unserved.length > 0 && (
        <Alert type="warning" showIcon title={t("session.codes.older", { names: formatList(unserved) })} />
      )}
      {data && <Skipped sheet={data} />}
      {sheet && (
        <div className="slips-preview" {...SCROLLS}>
          <Slips sheet={sheet} />
        </div>
      )}
      {sheet &&
        createPortal(
          <div className="print-sheet">
            <Slips sheet={sheet} />
          </div>,
          document.body,
        )}
      <Refusal error={error} />
      <DialogButtons>
        <Button onClick={closeDialog}>{t("ui.close")}</Button>
        {sheet ? (
          <Button type="primary" icon={<PrinterOutlined aria-hidden />} onClick={() => print()}>
            {t("session.codes.print")}
          </Button>
        ) : (
          <Button type="primary" data-autofocus loading={isPending} onClick={() => mutate()}>
            {t("session.codes.make", { count: userIds.length })}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}
