import { CheckCircleFilled, ClockCircleOutlined, PlusOutlined, StopOutlined, UploadOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { App, Button } from "antd";
import { useTranslation } from "react-i18next";
import { HistoryAction } from "../log/History";
import { ImportRoster } from "../rosters/ImportRoster";
import { SignInHelp } from "../session/SignInHelp";
import { useSession } from "../session/useSession";
import { Action, IN_ROW } from "../ui/Action";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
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
  const { message } = App.useApp();
  const me = useSession();
  const enable = useMutation({
    mutationFn: () => changeUser(user.id, { disabled: false }),
    onError: (error) => void message.error(error.message),
  });
  const own = user.id === me.user.id;
  const help = (
    <Action {...IN_ROW} blockedBy={own && t("session.help.own")} onClick={() => openDialog(<SignInHelp user={user} />)}>
      {t("session.settings.title")}
    </Action>
  );
  const history = <HistoryAction title={user.username} person={user.username} />;
  if (!me.can("user.change"))
    return (
      <div className="actions">
        {help}
        {history}
      </div>
    );
  return (
    <div className="actions">
      <Action {...IN_ROW} onClick={() => openDialog(<EditUser user={user} />)}>
        {t("ui.edit")}
      </Action>
      {help}
      <Action
        {...IN_ROW}
        blockedBy={own && t("settings.ownPassword")}
        onClick={() => openDialog(<ResetPassword user={user} />)}
      >
        {t("settings.reset")}
      </Action>
      {user.disabled ? (
        <Action {...IN_ROW} onClick={() => enable.mutate()}>
          {t("settings.enable")}
        </Action>
      ) : (
        <Action
          {...IN_ROW}
          danger
          blockedBy={own && t("settings.ownAccount")}
          onClick={() => openDialog(<DisableUser user={user} />)}
        >
          {t("settings.disable")}
        </Action>
      )}
      {history}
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
      width: 384,
      end: true,
      card: "bare",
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
        {can("user.create") && (
          <Button type="primary" icon={<PlusOutlined aria-hidden />} onClick={() => openDialog(<AddUser />)}>
            {t("settings.add")}
          </Button>
        )}
      </div>
      {shown.length === 0 ? (
        <NoMatch filters={filters} />
      ) : (
        <Table label={t("settings.users")} rows={shown} rowKey={byId} columns={columns} defaultSort="username" />
      )}
    </>
  );
}

export function UsersTab() {
  return <Loaded query={useQuery(usersQuery)}>{(users) => <Users users={users} />}</Loaded>;
}
