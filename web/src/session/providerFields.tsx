import { DeleteOutlined, PlusOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Checkbox, Form, Input, Select } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { projectsQuery } from "../projects/queries";
import { ROLES } from "../settings/queries";
import "./session.css";

/** A `Select` cannot hold null, and undefined would leave the setting as it is. */
const OR_NULL = {
  getValueProps: (value: unknown) => ({ value: value ?? "" }),
  normalize: (value: string) => value || null,
};

export const useSetup = () =>
  useQuery({ queryKey: ["settings", "sign-in-setup"], queryFn: () => body(api.GET("/api/v1/sign-in/setup")) }).data;

/** Kept out of the form's values, which are the section's and hold no secret. */
export function useSecret(section: "ldap" | "oidc") {
  const { t } = useTranslation();
  const [typed, setTyped] = useState("");
  const saved = useSetup()?.secrets.includes(section);
  const id = `${section}-secret`;
  return {
    typed: typed || null,
    async save() {
      if (typed) await api.PUT("/api/v1/sign-in/secret", { body: { section, password: typed } });
      setTyped("");
    },
    field: (
      <Form.Item label={t(`session.settings.${section}.secret`)} htmlFor={id} extra={t("session.settings.secretText")}>
        <Input.Password
          id={id}
          autoComplete="new-password"
          placeholder={saved ? t("session.settings.secretSaved") : undefined}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      </Form.Item>
    ),
  };
}

/** What LDAP and OIDC have in common. */
export function SharedFields({ groupsText }: { groupsText: string }) {
  const { t } = useTranslation();
  const projects = (useQuery(projectsQuery).data ?? []).map(({ name }) => ({ value: name, label: name }));
  const roles = ROLES.map((value) => ({ value, label: t(`session.role.${value}`) }));
  return (
    <>
      <Form.Item name="ca" label={t("session.settings.ca")} extra={t("session.settings.caText")}>
        <Input.TextArea className="mono" autoSize={{ minRows: 1, maxRows: 4 }} spellCheck={false} />
      </Form.Item>
      <div className="field-pair">
        <Form.Item name="domain" label={t("session.settings.domain")} extra={t("session.settings.domainText")}>
          <Input spellCheck={false} />
        </Form.Item>
        <Form.Item
          name="default_role"
          label={t("session.settings.defaultRole")}
          extra={t("session.settings.defaultRoleText")}
          {...OR_NULL}
        >
          <Select options={[{ value: "", label: t("session.settings.refused") }, ...roles]} />
        </Form.Item>
      </div>
      <Form.Item label={t("session.settings.groups")} extra={groupsText}>
        <Form.List name="groups">
          {(rows, { add, remove }) => (
            <div className="stack">
              {rows.map(({ key, name }) => (
                <div key={key} className="group-rule">
                  <Form.Item name={[name, "group"]} noStyle rules={[{ required: true }]}>
                    <Input aria-label={t("session.settings.group")} placeholder={t("session.settings.group")} />
                  </Form.Item>
                  <Form.Item name={[name, "role"]} noStyle {...OR_NULL}>
                    <Select
                      aria-label={t("session.settings.role")}
                      options={[{ value: "", label: t("session.settings.noRole") }, ...roles]}
                    />
                  </Form.Item>
                  <Form.Item name={[name, "project"]} noStyle {...OR_NULL}>
                    <Select
                      showSearch
                      aria-label={t("session.settings.project")}
                      options={[{ value: "", label: t("session.settings.noProject") }, ...projects]}
                    />
                  </Form.Item>
                  <Form.Item name={[name, "manages"]} noStyle valuePropName="checked">
                    <Checkbox>{t("session.settings.manages")}</Checkbox>
                  </Form.Item>
                  <Button
                    type="text"
                    icon={<DeleteOutlined aria-hidden />}
                    aria-label={t("session.settings.removeGroup")}
                    onClick={() => remove(name)}
                  />
                </div>
              ))}
              <div>
                <Button icon={<PlusOutlined aria-hidden />} onClick={() => add({ role: "member" })}>
                  {t("session.settings.addGroup")}
                </Button>
              </div>
            </div>
          )}
        </Form.List>
      </Form.Item>
    </>
  );
}
