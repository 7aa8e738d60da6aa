import { useMutation } from "@tanstack/react-query";
import { Alert, Button, Checkbox, Form, Input } from "antd";
import { type ReactNode, useState } from "react";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { SettingsForm } from "../settings/SettingsForm";
import { CopyLine } from "../ui/CopyLine";
import { NumberInput } from "../ui/NumberInput";
import { Refusal } from "../ui/Refusal";
import { SharedFields, useSecret, useSetup } from "./providerFields";

function Lifetimes() {
  const { t } = useTranslation();
  return (
    <SettingsForm
      name="sign-in"
      title={t("session.settings.lives")}
      intro={t("session.settings.livesText")}
      load={() => body(api.GET("/api/v1/settings/sign-in"))}
      save={(values) => api.PATCH("/api/v1/settings/sign-in", { body: values })}
    >
      {(["session_days", "longest_token_days", "code_days"] as const).map((name) => (
        <Form.Item
          key={name}
          name={name}
          label={t(`session.settings.${name}`)}
          extra={t(`session.settings.${name}Text`)}
          rules={[{ required: true }]}
        >
          <NumberInput min={1} precision={0} />
        </Form.Item>
      ))}
    </SettingsForm>
  );
}

/** Most hubs use neither, so a provider's many fields show only once it is ticked. */
function Provider({ label, children }: { label: string; children: ReactNode }) {
  const enabled = Form.useWatch("enabled");
  return (
    <>
      <Form.Item name="enabled" valuePropName="checked">
        <Checkbox>{label}</Checkbox>
      </Form.Item>
      <div hidden={!enabled}>{children}</div>
    </>
  );
}

function LdapTest({ password }: { password: string | null }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance();
  const [username, setUsername] = useState("");
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: () =>
      body(api.POST("/api/v1/sign-in/ldap/test", { body: { settings: form.getFieldsValue(), password, username } })),
  });
  const person = data?.user;
  const listed = (names: string[]) => names.join("; ") || t("ui.none");
  return (
    <Form.Item extra={t("session.settings.ldap.testText")}>
      <div className="stack">
        <div className="inline">
          <Input
            className="search"
            aria-label={t("session.settings.ldap.lookUp")}
            placeholder={t("session.settings.ldap.lookUp")}
            value={username}
            onChange={({ target }) => setUsername(target.value)}
            onPressEnter={(event) => {
              event.preventDefault(); // it would save the form
              mutate();
            }}
          />
          <Button loading={isPending} onClick={() => mutate()}>
            {t("session.settings.test")}
          </Button>
        </div>
        <Refusal error={error} />
        {data && !person && <Alert type="success" showIcon title={t("session.settings.ldap.works")} />}
        {person && (
          <Alert
            type="success"
            showIcon
            title={t("session.settings.ldap.found", { name: person.full_name ?? username })}
            description={t("session.settings.ldap.gets", {
              role: person.role ? t(`session.role.${person.role}`) : t("ui.none"),
              projects: listed(person.projects),
              groups: listed(person.groups),
            })}
          />
        )}
      </div>
    </Form.Item>
  );
}

type LdapText = "url" | "bind_dn" | "user_base" | "username_attribute" | "user_filter" | "group_base" | "group_filter";

function Ldap() {
  const { t } = useTranslation();
  const secret = useSecret("ldap");
  const text = (name: LdapText) => (
    <Form.Item name={name} label={t(`session.settings.ldap.${name}`)} extra={t(`session.settings.ldap.${name}Text`)}>
      <Input spellCheck={false} autoComplete="off" />
    </Form.Item>
  );
  return (
    <SettingsForm
      name="ldap"
      title={t("session.settings.ldap.title")}
      intro={t("session.settings.ldap.intro")}
      load={() => body(api.GET("/api/v1/settings/ldap"))}
      save={(values) => api.PATCH("/api/v1/settings/ldap", { body: values }).then(secret.save)}
    >
      <Provider label={t("session.settings.ldap.enabled")}>
        {text("url")}
        <Form.Item name="start_tls" valuePropName="checked" extra={t("session.settings.ldap.start_tlsText")}>
          <Checkbox>{t("session.settings.ldap.start_tls")}</Checkbox>
        </Form.Item>
        <div className="field-pair">
          {text("bind_dn")}
          {secret.field}
        </div>
        {text("user_base")}
        <div className="field-pair">
          {text("username_attribute")}
          {text("user_filter")}
          {text("group_base")}
          {text("group_filter")}
        </div>
        <SharedFields groupsText={t("session.settings.ldap.groupsText")} />
        <LdapTest password={secret.typed} />
      </Provider>
    </SettingsForm>
  );
}

function OidcTest({ password }: { password: string | null }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance();
  const { mutate, isSuccess, error, isPending } = useMutation({
    mutationFn: () => api.POST("/api/v1/sign-in/oidc/test", { body: { settings: form.getFieldsValue(), password } }),
  });
  return (
    <Form.Item extra={t("session.settings.oidc.testText")}>
      <div className="stack">
        <div>
          <Button loading={isPending} onClick={() => mutate()}>
            {t("session.settings.test")}
          </Button>
        </div>
        <Refusal error={error} />
        {isSuccess && <Alert type="success" showIcon title={t("session.settings.oidc.works")} />}
      </div>
    </Form.Item>
  );
}

function Oidc() {
  const { t } = useTranslation();
  const secret = useSecret("oidc");
  const setup = useSetup();
  const text = (name: "issuer" | "client_id" | "label" | "scopes" | "username_claim" | "groups_claim") => (
    <Form.Item name={name} label={t(`session.settings.oidc.${name}`)} extra={t(`session.settings.oidc.${name}Text`)}>
      <Input spellCheck={false} autoComplete="off" />
    </Form.Item>
  );
  return (
    <SettingsForm
      name="oidc"
      title={t("session.settings.oidc.title")}
      intro={t("session.settings.oidc.intro")}
      load={() => body(api.GET("/api/v1/settings/oidc"))}
      save={(values) => api.PATCH("/api/v1/settings/oidc", { body: values }).then(secret.save)}
    >
      <Provider label={t("session.settings.oidc.enabled")}>
        <Form.Item label={t("session.settings.oidc.redirect")} extra={t("session.settings.oidc.redirectText")}>
          {setup && <CopyLine small text={setup.redirect_uri} />}
        </Form.Item>
        {text("issuer")}
        <div className="field-pair">
          {text("client_id")}
          {secret.field}
          {text("label")}
          {text("scopes")}
          {text("username_claim")}
          {text("groups_claim")}
        </div>
        <SharedFields groupsText={t("session.settings.oidc.groupsText")} />
        <OidcTest password={secret.typed} />
      </Provider>
    </SettingsForm>
  );
}

export function SignInTab() {
  return (
    <>
      <Lifetimes />
      <Ldap />
      <Oidc />
    </>
  );
}
