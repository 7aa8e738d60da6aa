import { useMutation } from "@tanstack/react-query";
import { Button, Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { api, body } from "../api/client";
import { token } from "../api/token";
import { Brand } from "../ui/Brand";
import { Refusal } from "../ui/Refusal";
import { signedOutWhy } from "./signedOutWhy";
import "./session.css";

type Credentials = { username: string; password: string };

export function SignInPage() {
  const { t } = useTranslation();
  const { mutate, error, isPending } = useMutation({
    mutationFn: (credentials: Credentials) => body(api.POST("/api/v1/tokens", { body: credentials })),
    onSuccess: (created) => token.set(created.token),
  });
  const why = signedOutWhy.use();
  const rules = [{ required: true, message: t("ui.required") }];
  return (
    <main className="sign-in stack">
      <title>{t("ui.windowTitle", { title: t("session.signIn") })}</title>
      <Brand />
      <div className="panel stack">
        <h1>{t("session.signIn")}</h1>
        <Form<Credentials> layout="vertical" requiredMark={false} onFinish={(credentials) => mutate(credentials)}>
          <Form.Item name="username" label={t("session.username")} rules={rules}>
            <Input autoFocus autoComplete="username" autoCapitalize="none" spellCheck={false} />
          </Form.Item>
          <Form.Item name="password" label={t("session.password")} rules={rules}>
            <Input type="password" autoComplete="current-password" />
          </Form.Item>
          <div className="stack">
            <Refusal error={error ?? why} />
            <Button type="primary" htmlType="submit" loading={isPending}>
              {t("session.signIn")}
            </Button>
          </div>
        </Form>
      </div>
      <p className="quiet">{t("session.firstTime")}</p>
    </main>
  );
}
