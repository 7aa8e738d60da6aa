import { Checkbox, Collapse, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";
import type { UserChange } from "../settings/queries";
import { NumberInput } from "../ui/NumberInput";
import "../ui/parts.css";

/** A form's values, with the groups as they are typed. */
export type Typed<Body> = Omit<Body, "groups"> & { groups?: string };

const words = (text = "") => text.split(/[\s,]+/).filter(Boolean);

/** An emptied GID goes back to the UID. */
export function untyped<Values extends Typed<UserChange>>({ groups, ...rest }: Values) {
  return { ...rest, gid: rest.gid ?? rest.uid, groups: groups === undefined ? undefined : words(groups).map(Number) };
}

function Fields() {
  const { t } = useTranslation();
  const whole = { precision: 0, controls: false };
  return (
    <>
      <div className="field-pair">
        <Form.Item name="student_id" label={t("settings.studentId")}>
          <Input placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
        <Form.Item name="uid" label={t("homes.account.uid")}>
          <NumberInput {...whole} placeholder={t("homes.account.uidDefault")} />
        </Form.Item>
        <Form.Item name="gid" label={t("homes.account.gid")}>
          <NumberInput {...whole} placeholder={t("homes.account.gidDefault")} />
        </Form.Item>
        <Form.Item
          name="groups"
          label={t("homes.account.groups")}
          rules={[{ pattern: /^[\d\s,]*$/, message: t("homes.account.groupsAreNumbers") }]}
        >
          <Input placeholder={t("ui.optional")} autoComplete="off" />
        </Form.Item>
        <Form.Item name="quota_gib" label={t("homes.quotaGib")}>
          <NumberInput min={0} placeholder={t("homes.account.quotaDefault")} />
        </Form.Item>
        <Form.Item name="quota_gpus" label={t("quotas.field")}>
          <NumberInput min={0} placeholder={t("quotas.userDefault")} />
        </Form.Item>
      </div>
      <Form.Item name="home_path" label={t("homes.account.path")} extra={t("homes.account.pathText")}>
        <Input placeholder={t("ui.optional")} autoComplete="off" spellCheck={false} />
      </Form.Item>
      <Form.Item name="may_be_root" valuePropName="checked" extra={t("homes.account.rootText")}>
        <Checkbox>{t("homes.account.root")}</Checkbox>
      </Form.Item>
    </>
  );
}

export function AccountFields() {
  const { t } = useTranslation();
  const items = [{ key: "account", label: t("ui.moreFields"), children: <Fields /> }];
  return useSession().can("user.change") && <Collapse ghost className="more-fields" items={items} />;
}
