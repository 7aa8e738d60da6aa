import { useQuery } from "@tanstack/react-query";
import { Button, Form, Input, QRCode } from "antd";
import { useState } from "react";
import { flushSync } from "react-dom";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { api, body, type Schemas } from "../api/client";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { Loaded } from "../ui/Loaded";
import { useSession } from "./useSession";
import "./session.css";

type Proof = Schemas["TotpProof"];

function ProofFields({ otpText }: { otpText?: string }) {
  const { t } = useTranslation();
  return (
    <>
      <Form.Item name="otp" label={t("session.totp.code")} extra={otpText} rules={[{ required: true }]}>
        <Input data-autofocus autoComplete="one-time-code" spellCheck={false} />
      </Form.Item>
      <Form.Item name="password" label={t("session.password")} rules={[{ required: true }]}>
        <Input.Password autoComplete="current-password" />
      </Form.Item>
    </>
  );
}

function TurnOn() {
  const { t } = useTranslation();
  const [codes, setCodes] = useState<string[]>();
  // Never fetched again, as the app holds this one.
  const query = useQuery({
    queryKey: ["totp-secret"],
    queryFn: () => body(api.GET("/api/v1/me/totp/secret")),
    staleTime: "static",
    gcTime: 0,
  });
  async function turnOn(proof: Proof) {
    const made = await body(api.PUT("/api/v1/me/totp", { body: { ...proof, secret: query.data?.secret ?? "" } }));
    refresh("users");
    // At once: a form that is still there when its action ends closes the dialog, and the codes with it.
    flushSync(() => setCodes(made.recovery_codes));
  }
  if (codes) {
    return (
      <Dialog title={t("session.totp.isOn")}>
        <p>{t("session.totp.recoveryText")}</p>
        <div className="recovery-codes">
          <CopyLine text={codes.join("\n")} />
        </div>
        <DialogButtons>
          <Button onClick={closeDialog}>{t("session.totp.kept")}</Button>
        </DialogButtons>
      </Dialog>
    );
  }
  return (
    <FormDialog<Proof> title={t("session.totp.title")} verb={t("session.totp.turnOn")} action={turnOn}>
      <Loaded query={query}>
        {({ secret, uri }) => (
          <div className="stack totp-secret">
            <p>{t("session.totp.scan")}</p>
            {/* Dark on light in both themes, since some apps read no other. */}
            <QRCode value={uri} type="svg" size={200} color="#000" bgColor="#fff" aria-label={t("session.totp.qr")} />
            <CopyLine small text={secret} />
          </div>
        )}
      </Loaded>
      <ProofFields />
    </FormDialog>
  );
}

export default function TwoStep() {
  const { t } = useTranslation();
  const [wasOn] = useState(useSession().user.has_totp);
  if (!wasOn) return <TurnOn />;
  return (
    <FormDialog<Proof>
      title={t("session.totp.isOn")}
      verb={t("session.totp.turnOff")}
      danger
      doneText={t("session.totp.isOff")}
      action={(proof) => api.POST("/api/v1/me/totp/off", { body: proof }).then(() => void refresh("users"))}
    >
      <ProofFields otpText={t("session.totp.codeText")} />
    </FormDialog>
  );
}
