import { useMutation, useQuery } from "@tanstack/react-query";
import { Button, Divider, Form, Input } from "antd";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { ApiError, api, body, type Schemas } from "../api/client";
import { token } from "../api/token";
import { Brand } from "../ui/Brand";
import { Refusal } from "../ui/Refusal";
import { LanguageButton } from "./languages";
import { finishOidc, isBackFromProvider, startOidc } from "./oidc";
import { signedOutWhy } from "./signedOutWhy";
import "./session.css";

type Values = Schemas["SignIn"] & { again?: string };
const STEPS = ["new-password-needed", "otp-needed"];
const stepOf = (error: Error | null) => STEPS.find((step) => error instanceof ApiError && error.code === step);

function PasswordForm({ ldap, otherError }: { ldap?: boolean; otherError: Error | null }) {
  const { t } = useTranslation();
  const [steps, setSteps] = useState<(string | undefined)[]>([]);
  const { mutate, error, isPending, variables } = useMutation({
    mutationFn: ({ again: _, ...values }: Values) => body(api.POST("/api/v1/tokens", { body: values })),
    onSuccess: (created) => token.set(created.token),
    onError: (error) => setSteps([...steps, stepOf(error)]),
  });
  const rules = [{ required: true }];
  return (
    <Form<Values>
      layout="vertical"
      preserve={false}
      onValuesChange={(changed) => ("username" in changed || "password" in changed) && setSteps([])}
      onFinish={(values) => isPending || mutate(values)}
    >
      <Form.Item name="username" label={t("session.username")} rules={rules}>
        <Input autoFocus autoComplete="username" autoCapitalize="none" spellCheck={false} />
      </Form.Item>
      <Form.Item
        name="password"
        label={t("session.password")}
        rules={rules}
        extra={ldap ? t("session.passwordTextLdap") : t("session.passwordText")}
      >
        <Input.Password autoComplete="current-password" />
      </Form.Item>
      {steps.includes("new-password-needed") && (
        <>
          <Form.Item
            name="new_password"
            label={t("session.newPassword")}
            extra={t("session.chooseText")}
            rules={[...rules, { min: 8, message: t("session.tooShort") }]}
            validateTrigger="onBlur"
          >
            <Input.Password autoFocus autoComplete="new-password" />
          </Form.Item>
          <Form.Item
            name="again"
            label={t("session.again")}
            validateTrigger="onSubmit"
            rules={[
              (form) => ({
                message: t("session.differs"),
                validator: (_, again) =>
                  again === form.getFieldValue("new_password") ? Promise.resolve() : Promise.reject(),
              }),
            ]}
          >
            <Input.Password autoComplete="new-password" />
          </Form.Item>
        </>
      )}
      {steps.includes("otp-needed") && (
        <Form.Item name="otp" label={t("session.totp.code")} extra={t("session.totp.codeText")} rules={rules}>
          <Input autoFocus autoComplete="one-time-code" spellCheck={false} />
        </Form.Item>
      )}
      <div className="stack">
        <Refusal error={stepOf(error) ? null : (error ?? otherError)} />
        {error && !stepOf(error) && variables.username === "admin" && <p className="quiet">{t("session.firstTime")}</p>}
        <Button type="primary" htmlType="submit" loading={isPending}>
          {t("session.signIn")}
        </Button>
      </div>
    </Form>
  );
}

export function SignInPage() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const { data: ways } = useQuery({ queryKey: ["ways"], queryFn: () => body(api.GET("/api/v1/sign-in")) });
  const start = useMutation({ mutationFn: startOidc });
  const finish = useMutation({ mutationFn: () => finishOidc((path) => navigate(path, { replace: true })) });
  const { mutate: comeBack } = finish;
  useEffect(() => void (isBackFromProvider() && comeBack()), [comeBack]);
  const why = signedOutWhy.use();
  return (
    <main className="sign-in stack">
      <title>{t("ui.windowTitle", { title: t("session.signIn") })}</title>
      <Brand />
      <div className="panel stack">
        <h1>{t("session.signIn")}</h1>
        {ways?.oidc && (
          <>
            <Button className="provider" loading={start.isPending || finish.isPending} onClick={() => start.mutate()}>
              {t("session.signInWith", { label: ways.oidc })}
            </Button>
            <Refusal error={start.error ?? finish.error} />
            <Divider plain>{t("session.or")}</Divider>
          </>
        )}
        <PasswordForm ldap={ways?.ldap} otherError={why} />
      </div>
      <LanguageButton />
    </main>
  );
}
