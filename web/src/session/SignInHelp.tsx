import { Button } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { api, type Schemas } from "../api/client";
import { Confirm } from "../ui/Confirm";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { CodeSheet } from "./CodeSheet";
import { useSession } from "./useSession";
import "./session.css";

function Remedy({ text, verb, dialog }: { text: string; verb: string; dialog: ReactNode }) {
  return (
    <div className="remedy">
      <p className="quiet">{text}</p>
      <Button onClick={() => openDialog(dialog)}>{verb}</Button>
    </div>
  );
}

/** What can be done for someone who cannot sign in. */
export function SignInHelp({ user: { id, username, signs_in_with, has_totp } }: { user: Schemas["User"] }) {
  const { t } = useTranslation();
  const mayReset = useSession().can("user.reset-sign-in");
  const reset = (kind: "totp" | "release", path: "/api/v1/users/{id}/totp" | "/api/v1/users/{id}/sign-in") => (
    <Remedy
      text={t(`session.help.${kind}Text`)}
      verb={t(`session.help.${kind}`)}
      dialog={
        <Confirm
          title={t(`session.help.${kind}Ask`, { username })}
          verb={t(`session.help.${kind}`)}
          action={() => api.DELETE(path, { params: { path: { id } } }).then(() => void refresh("users"))}
        >
          {t(`session.help.${kind}Cost`)}
        </Confirm>
      }
    />
  );
  return (
    <Dialog title={t("session.help.title", { username })} width={560}>
      <p>{t(`session.help.way.${signs_in_with ?? "none"}`)}</p>
      {(signs_in_with ?? "password") === "password" && (
        <Remedy
          text={t("session.help.codeText")}
          verb={t("session.help.code")}
          dialog={<CodeSheet userIds={[id]} forgotten />}
        />
      )}
      {mayReset && has_totp && reset("totp", "/api/v1/users/{id}/totp")}
      {mayReset && signs_in_with && reset("release", "/api/v1/users/{id}/sign-in")}
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {t("ui.close")}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}
