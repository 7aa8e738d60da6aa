import { CheckOutlined, CodeOutlined, KeyOutlined, LogoutOutlined, UserOutlined } from "@ant-design/icons";
import { Button, Dropdown, type MenuProps } from "antd";
import { useRef } from "react";
import { useTranslation } from "react-i18next";
import { api } from "../api/client";
import { token } from "../api/token";
import { SshKeys } from "../ssh/SshKeys";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { themeChoice } from "../ui/Theme";
import { ChangePassword } from "./ChangePassword";
import { useSession } from "./useSession";

async function signOut() {
  // Someone leaving a shared computer must be signed out even while the hub cannot be told.
  await api
    .DELETE("/api/v1/tokens/{id}", {
      params: { path: { id: "current" } },
      signal: AbortSignal.timeout(3000),
    })
    .catch(() => null);
  token.set(null);
}

export function UserMenu() {
  const { t } = useTranslation();
  const { user, version, can } = useSession();
  const theme = themeChoice.use();
  const button = useRef<HTMLButtonElement>(null);
  const items: MenuProps["items"] = [
    { type: "group", label: t("session.about", { role: t(`session.role.${user.role}`), version }) },
    {
      key: "password",
      icon: <KeyOutlined aria-hidden />,
      label: t("session.changePassword"),
      onClick: () => openDialog(<ChangePassword />, button.current),
    },
    can("ssh-key.add")
      ? {
          key: "ssh",
          icon: <CodeOutlined aria-hidden />,
          label: t("ssh.keys"),
          onClick: () => openDialog(<SshKeys />, button.current),
        }
      : null,
    { type: "divider" },
    ...([null, "light", "dark"] as const).map((choice) => ({
      key: choice ?? "system",
      icon: <CheckOutlined aria-hidden style={{ opacity: Number(choice === theme) }} />,
      label: t(`session.theme.${choice ?? "system"}`),
      onClick: () => themeChoice.set(choice),
    })),
    { type: "divider" },
    { key: "out", icon: <LogoutOutlined aria-hidden />, label: t("session.signOut"), onClick: signOut },
  ];
  return (
    <Dropdown menu={{ items }} trigger={["click"]} placement="bottomRight" autoFocus>
      <Button ref={button} className="user-menu" type="text" icon={<UserOutlined aria-hidden />} aria-haspopup="menu">
        <Clip text={user.username} />
      </Button>
    </Dropdown>
  );
}
