import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { SCROLLS } from "../ui/keyboard";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";
import type { Imported } from "./queries";

const ROWS_SHOWN = 300;
const TONES = { created: "good", updated: "accent", unchanged: "quiet" } as const;

export function Problems({ problems }: Pick<Imported, "problems">) {
  const { t } = useTranslation();
  return [true, false].map((leftOut) => {
    const some = problems.filter(({ left_out }) => left_out === leftOut);
    const list = (
      <ul className="roster-problems" {...SCROLLS}>
        {leftOut && <li className="row-name">{t("rosters.leftOut", { count: some.length })}</li>}
        {some.map(({ detail }) => (
          <li key={detail}>{translated(detail)}</li>
        ))}
      </ul>
    );
    return (
      some.length > 0 && <Alert key={String(leftOut)} type={leftOut ? "error" : "warning"} showIcon title={list} />
    );
  });
}

export function Counts({ result: { created, updated, unchanged } }: { result: Imported }) {
  const { t } = useTranslation();
  return t("rosters.counts", { created: created.length, updated: updated.length, unchanged: unchanged.length });
}

export function People({ result }: { result: Imported }) {
  const { t } = useTranslation();
  const { users, skipped } = result;
  const texts = (["username", "full_name", "email", "student_id"] as const).filter((key) => users.some((p) => p[key]));
  const hasRoles = users.some(({ role }) => role !== "member");
  const columns: Column<Imported["users"][number]>[] = [
    { key: "row", title: t("rosters.row"), width: 56, end: true, cell: ({ row }) => row },
    ...texts.map((key): (typeof columns)[number] => ({
      key,
      title: t(`rosters.meaning.${key}`),
      cell: (user) => (user[key] ? <Clip text={user[key]} /> : <None />),
    })),
    { key: "role", title: t("rosters.meaning.role"), width: 90, cell: ({ role }) => t(`session.role.${role}`) },
    {
      key: "outcome",
      title: t("rosters.account"),
      width: 100,
      cell: ({ outcome }) => <span data-tone={TONES[outcome]}>{t(`rosters.outcome.${outcome}`)}</span>,
    },
  ];
  if (users.length === 0) return null;
  return (
    <>
      <div className="panel roster-people" {...SCROLLS}>
        <SmallTable
          label={t("rosters.users")}
          rows={users.slice(0, ROWS_SHOWN)}
          rowKey={(p) => p.row}
          columns={columns.filter(({ key }) => key !== "role" || hasRoles)}
        />
      </div>
      <div>
        <Counts result={result} /> {users.length > ROWS_SHOWN && t("rosters.firstShown", { shown: ROWS_SHOWN })}{" "}
        {skipped.length > 0 && <Clip className="quiet" text={t("rosters.skipped", { rows: skipped.join(" ") })} />}
      </div>
    </>
  );
}
