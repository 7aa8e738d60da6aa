import { useMutation, useQuery } from "@tanstack/react-query";
import { Button, Form, Input, Popconfirm } from "antd";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";
import { formatMinute } from "../i18n/format";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { NumberInput } from "../ui/NumberInput";
import { Refusal } from "../ui/Refusal";
import { SmallTable } from "../ui/SmallTable";
import type { Column } from "../ui/Table";

type Token = Schemas["ListedToken"];
type Values = { name: string; days: number };
const DAY_S = 24 * 3600;

function TokenRows({ tokens }: { tokens: Token[] }) {
  const { t } = useTranslation();
  const { mutate, error } = useMutation({
    mutationFn: (id: string) => api.DELETE("/api/v1/tokens/{id}", { params: { path: { id } } }),
    onSuccess: () => refresh("tokens"),
  });
  const columns: Column<Token>[] = [
    {
      key: "name",
      title: t("session.tokens.name"),
      cell: ({ name, current }) =>
        name ? (
          <Clip className="row-name" text={name} />
        ) : (
          <span className="quiet">{current ? t("session.tokens.thisOne") : t("session.tokens.signIn")}</span>
        ),
    },
    { key: "made", title: t("session.tokens.created"), width: "22%", cell: (token) => <Age time={token.created_at} /> },
    {
      key: "expires",
      title: t("session.tokens.expires"),
      width: "32%",
      cell: (token) => formatMinute(token.expires_at),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 80,
      end: true,
      cell: ({ id, current }) =>
        !current && (
          <Popconfirm
            title={t("session.tokens.revokeAsk")}
            okText={t("session.tokens.revoke")}
            cancelText={t("ui.cancel")}
            okButtonProps={{ danger: true }}
            // Beside its button, since the dialog keeps the focus within itself.
            getPopupContainer={(button) => button.parentElement as HTMLElement}
            onConfirm={() => mutate(id)}
          >
            <Button {...IN_ROW} danger>
              {t("session.tokens.revoke")}
            </Button>
          </Popconfirm>
        ),
    },
  ];
  const rows = tokens.toSorted((a, b) => Number(!a.name) - Number(!b.name) || b.created_at.localeCompare(a.created_at));
  return (
    <>
      <div className="token-rows" {...SCROLLS}>
        <SmallTable label={t("session.tokens.title")} rows={rows} columns={columns} rowKey={({ id }) => id} />
      </div>
      <Refusal error={error} />
    </>
  );
}

export default function Tokens() {
  const { t } = useTranslation();
  const query = useQuery({
    queryKey: ["tokens"],
    queryFn: () => everyItem((query) => api.GET("/api/v1/tokens", { params: { query } })),
  });
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: ({ name, days }: Values) =>
      body(api.POST("/api/v1/me/tokens", { body: { name, expires_in_s: days * DAY_S } })),
    onSuccess: () => refresh("tokens"),
    gcTime: 0,
  });
  const rules = [{ required: true }];
  return (
    <Dialog title={t("session.tokens.title")} width={680}>
      <p className="quiet">{t("session.tokens.intro")}</p>
      <Loaded query={query}>{(tokens) => <TokenRows tokens={tokens} />}</Loaded>
      <Form<Values>
        name="token"
        layout="vertical"
        initialValues={{ days: 90 }}
        onFinish={(values) => isPending || mutate(values)}
      >
        <div className="field-pair">
          <Form.Item name="name" label={t("session.tokens.name")} rules={rules}>
            <Input data-autofocus maxLength={100} autoComplete="off" />
          </Form.Item>
          <Form.Item name="days" label={t("session.tokens.days")} rules={rules}>
            <NumberInput min={1} max={1830} precision={0} />
          </Form.Item>
        </div>
        <div className="stack">
          <Refusal error={error} />
          {data && (
            <>
              <p>{t("session.tokens.shownOnce")}</p>
              <CopyLine text={data.token} />
            </>
          )}
          <DialogButtons>
            <Button onClick={closeDialog}>{t("ui.close")}</Button>
            <Button type="primary" htmlType="submit" loading={isPending}>
              {t("session.tokens.make")}
            </Button>
          </DialogButtons>
        </div>
      </Form>
    </Dialog>
  );
}
