import { Form, Input, Radio } from "antd";
import { useTranslation } from "react-i18next";
import { AccountFields, type Typed, untyped } from "../homes/AccountFields";
import { useSession } from "../session/useSession";
import { Confirm } from "../ui/Confirm";
import { FormDialog } from "../ui/FormDialog";
import { changeUser, createUser, type NewUser, ROLES, type User, type UserChange } from "./queries";

function ProfileFields() {
  const { t } = useTranslation();
  const ownRank = ROLES.indexOf(useSession().user.role);
  return (
    <>
      <div className="field-pair">
        <Form.Item name="full_name" label={t("settings.fullName")}>
          <Input data-autofocus placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
        <Form.Item name="email" label={t("settings.email")}>
          <Input inputMode="email" placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
      </div>

      <Form.Item name="role" label={t("settings.role")}>
        <Radio.Group
          vertical
          options={ROLES.slice(ownRank).map((role) => ({
            value: role,
            label: (
              <>
                {t(`session.role.${role}`)} <span className="quiet">{t(`settings.roleText.${role}`)}</span>
              </>
            ),
          }))}
        />
      </Form.Item>
    </>
  );
}

export function AddUser() {
  const { t } = useTranslation();
  return (
    <FormDialog<Typed<NewUser>>
      title={t("settings.add")}
      verb={t("settings.add")}
      width={520}
      initialValues={{ role: "member" }}
      action={(user) => createUser(untyped(user))}
    >
      <div className="field-pair">
        <Form.Item name="username" label={t("session.username")} rules={[{ required: true }]}>
          <Input data-autofocus autoComplete="off" autoCapitalize="none" spellCheck={false} />
        </Form.Item>
        <Form.Item name="password" label={t("session.password")} rules={[{ required: true }]}>
          <Input.Password autoComplete="new-password" />
        </Form.Item>
      </div>
      <ProfileFields />
      <AccountFields />
    </FormDialog>
  );
}

export function EditUser({ user }: { user: User }) {
  const { id, username } = user;
  const { t } = useTranslation();
  return (
    <FormDialog<Typed<UserChange>>
      title={t("settings.editTitle", { username })}
      verb={t("ui.save")}
      width={520}
      initialValues={{ ...user, groups: user.groups.join(", ") }}
      action={(change) => changeUser(id, untyped(change))}
    >
      <ProfileFields />
      <AccountFields />
    </FormDialog>
  );
}

export function ResetPassword({ user: { id, username } }: { user: User }) {
  const { t } = useTranslation();
  return (
    <FormDialog<UserChange>
      title={t("settings.resetTitle", { username })}
      verb={t("settings.reset")}
      doneText={t("session.passwordChanged")}
      action={(change) => changeUser(id, change)}
    >
      <Form.Item
        name="password"
        label={t("session.newPassword")}
        extra={t("settings.resetCost")}
        rules={[{ required: true }]}
      >
        <Input.Password data-autofocus autoComplete="new-password" />
      </Form.Item>
    </FormDialog>
  );
}

export function DisableUser({ user: { id, username } }: { user: User }) {
  const { t } = useTranslation();
  return (
    <Confirm
      title={t("settings.disableTitle", { username })}
      verb={t("settings.disable")}
      action={() => changeUser(id, { disabled: true })}
    >
      {t("settings.disableCost")}
    </Confirm>
  );
}
