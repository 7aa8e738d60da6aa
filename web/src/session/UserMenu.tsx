import {
  ApiOutlined,
  CheckOutlined,
  CodeOutlined,
  KeyOutlined,
  LogoutOutlined,
  MobileOutlined,
  UserOutlined,
} from "@ant-design/icons";
import { Button, Dropdown, type MenuProps } from "antd";
import { lazy, type ReactNode, Suspense, useRef } from "react";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { api } from "../api/client";
import { token } from "../api/token";
import { SshKeys } from "../ssh/SshKeys";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { themeChoice } from "../ui/Theme";
import { ChangePassword } from "./ChangePassword";
import { languageItems } from "./languages";
import { useSession } from "./useSession";

const Tokens = lazy(() => import("./Tokens"));
const TwoStep = lazy(() => import("./TwoStep"));

async function signOut(toFirstPage: () => void) {
  // Someone leaving a shared computer must be signed out even while the hub cannot be told.
  await api
    .DELETE("/api/v1/tokens/{id}", {
      params: { path: { id: "current" } },
      signal: AbortSignal.timeout(3000),
    })
    .catch(() => null);
  token.set(null);
  toFirstPage(); // or the next person at this computer would begin on this one's page
}

export function UserMenu() {
  const { t } = useTranslation();
  const { user, version, can } = useSession();
  const navigate = useNavigate();
  const theme = themeChoice.use();
  const button = useRef<HTMLButtonElement>(null);
  const opens = (dialog: ReactNode, Icon: typeof KeyOutlined, label: string) => ({
    key: label,
    icon: <Icon aria-hidden />,
    label,
    onClick: () => openDialog(<Suspense>{dialog}</Suspense>, button.current),
  });
  const items: MenuProps["items"] = [
    { type: "group", label: t("session.about", { role: t(`session.role.${user.role}`), version }) },
    ...(user.signs_in_with === "password"
      ? [
          opens(<ChangePassword />, KeyOutlined, t("session.changePassword")),
          opens(<TwoStep />, MobileOutlined, t("session.totp.title")),
        ]
      : []),
    opens(<Tokens />, ApiOutlined, t("session.tokens.title")),
    can("ssh-key.add") ? opens(<SshKeys />, CodeOutlined, t("ssh.keys")) : null,
    { type: "divider" },
    ...([null, "light", "dark"] as const).map((choice) => ({
      key: choice ?? "system",
      icon: <CheckOutlined aria-hidden style={{ opacity: Number(choice === theme) }} />,
      label: t(`session.theme.${choice ?? "system"}`),
      onClick: () => themeChoice.set(choice),
    })),
    { type: "divider" },
    ...languageItems(),
    { type: "divider" },
    {
      key: "out",
      icon: <LogoutOutlined aria-hidden />,
      label: t("session.signOut"),
      onClick: () => signOut(() => navigate("/")),
    },
  ];
  return (
    <Dropdown menu={{ items }} trigger={["click"]} placement="bottomRight" autoFocus>
      <Button ref={button} className="user-menu" type="text" icon={<UserOutlined aria-hidden />} aria-haspopup="menu">
        <Clip text={user.username} />
      </Button>
    </Dropdown>
  );
}
