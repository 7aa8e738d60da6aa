import { CheckCircleFilled, ClockCircleOutlined, StopOutlined, UploadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { HistoryDialog } from "../log/History";
import { ImportRoster } from "../rosters/ImportRoster";
import { SignInHelp } from "../session/SignInHelp";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { AtOnce } from "../ui/AtOnce";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { None } from "../ui/figures";
import { AddButton } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { RowMenu } from "../ui/RowMenu";
import { Status } from "../ui/Status";
import { byId, type Column, Table } from "../ui/Table";
import { changeUser, ROLES, type User, usersQuery } from "./queries";
import { AddUser, DisableUser, EditUser, ResetPassword } from "./userDialogs";

const LOOKS = {
  active: { tone: "good", icon: CheckCircleFilled },
  unused: { tone: "quiet", icon: ClockCircleOutlined },
  disabled: { tone: "quiet", icon: StopOutlined },
} as const;
const statusOf = ({ disabled, signs_in_with }: User) => (disabled ? "disabled" : signs_in_with ? "active" : "unused");

function UserActions({ user }: { user: User }) {
  const { t } = useTranslation();
  const { can, user: me } = useSession();
  const isOther = user.id !== me.id;
  const manages = can("user.change");
  const choices = [
    isOther && { label: t("settings.signInHelp"), dialog: <SignInHelp user={user} /> },
    isOther && manages && { label: t("settings.reset"), dialog: <ResetPassword user={user} /> },
    { label: t("log.history"), dialog: <HistoryDialog title={user.username} user={user.username} /> },
    isOther &&
      manages &&
      !user.disabled && { label: t("settings.disable"), danger: true, dialog: <DisableUser user={user} /> },
  ];
  return (
    <div className="actions">
      {manages && user.disabled && (
        <AtOnce {...IN_ROW} action={() => changeUser(user.id, { disabled: false })}>
          {t("settings.enable")}
        </AtOnce>
      )}
      {manages && (
        <Action {...IN_ROW} onClick={() => openDialog(<EditUser user={user} />)}>
          {t("ui.edit")}
        </Action>
      )}
      <RowMenu name={user.username} choices={choices} />
    </div>
  );
}

function useColumns(): Column<User>[] {
  const { t } = useTranslation();
  const optional = (key: "full_name" | "email", title: string): Column<User> => ({
    key,
    title,
    sortBy: (user) => user[key] || null,
    cell: (user) => (user[key] ? <Clip text={user[key]} /> : <None />),
  });
  return [
    {
      key: "username",
      title: t("session.username"),
      card: "bare",
      sortBy: ({ username }) => username,
      cell: ({ username }) => <Clip className="row-name" text={username} />,
    },
    optional("full_name", t("settings.fullName")),
    optional("email", t("settings.email")),
    {
      key: "role",
      title: t("settings.role"),
      width: 120,
      sortBy: ({ role }) => ROLES.indexOf(role),
      cell: ({ role }) => t(`session.role.${role}`),
    },
    {
      key: "status",
      title: t("settings.status"),
      width: 160,
      sortBy: statusOf,
      cell: (user) => <Status {...LOOKS[statusOf(user)]}>{t(`settings.${statusOf(user)}`)}</Status>,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 160,
      end: true,
      card: "corner",
      cell: (user) => <UserActions user={user} />,
    },
  ];
}

function Users({ users }: { users: User[] }) {
  const { t } = useTranslation();
  const { can } = useSession();
  const filters = useFilters("role");
  const columns = useColumns();
  const shown = users.filter(
    ({ username, full_name, email, role, student_id }) =>
      (!filters.choice || role === filters.choice) && filters.finds(username, full_name, email, student_id),
  );
  return (
    <>
      <div className="inline">
        <Filters
          filters={filters}
          searchLabel={t("settings.search")}
          choiceLabel={t("settings.role")}
          choices={[
            { value: "", label: t("settings.anyRole") },
            ...ROLES.map((value) => ({ value, label: t(`session.role.${value}`) })),
          ]}
        />
        <Button className="push" icon={<UploadOutlined aria-hidden />} onClick={() => openDialog(<ImportRoster />)}>
          {t("rosters.title")}
        </Button>
        {can("user.create") && <AddButton dialog={<AddUser />}>{t("settings.add")}</AddButton>}
      </div>
      {shown.length === 0 ? (
        <NoMatch filters={filters} />
      ) : (
        <Table
          label={t("settings.section.users")}
          rows={shown}
          rowKey={byId}
          columns={columns}
          defaultSort="username"
        />
      )}
    </>
  );
}

export function UsersTab() {
  return <Loaded query={useQuery(usersQuery)}>{(users) => <Users users={users} />}</Loaded>;
}
