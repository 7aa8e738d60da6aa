import { CloudServerOutlined, SearchOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Input } from "antd";
import { type KeyboardEvent, useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { Link, useNavigate } from "react-router";
import { useClassPlaces } from "../classes/places";
import { fleetQuery } from "../servers/queries";
import { useSettingsPlaces } from "../settings/sections";
import { useTaskPlaces } from "../tasks/places";
import { Clip } from "../ui/Clip";
import { closeDialog, Dialog, dialogIsOpen, openDialog } from "../ui/Dialogs";
import { useSections } from "./pages";

const MOST_SHOWN = 10;

function JumpDialog() {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const [text, setText] = useState("");
  const [position, setPosition] = useState(0);
  const { data: servers = [] } = useQuery(fleetQuery);
  const places = [
    ...useSections().map((section) => ({ ...section, note: t("app.jump.page") })),
    ...useClassPlaces(),
    ...useSettingsPlaces(text),
    ...servers.map(({ id, name, ip_address }) => ({
      path: `/servers/${id}`,
      title: name,
      icon: CloudServerOutlined,
      note: ip_address,
    })),
    ...useTaskPlaces(text),
  ]
    .filter(({ title, note }) => `${title} ${note}`.toLowerCase().includes(text.trim().toLowerCase()))
    .slice(0, MOST_SHOWN);
  const chosen = places[position];

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.nativeEvent.isComposing || !chosen) return;
    if (step) {
      event.preventDefault();
      setPosition((position + step + places.length) % places.length);
    } else if (event.key === "Enter") {
      closeDialog();
      navigate(chosen.path);
    }
  }

  return (
    <Dialog title={t("app.jump.title")} width={520} mask={{ closable: true }}>
      <Input
        data-autofocus
        size="large"
        prefix={<SearchOutlined aria-hidden className="quiet" />}
        placeholder={t("app.jump.placeholder")}
        aria-label={t("app.jump.placeholder")}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          setPosition(0);
        }}
        onKeyDown={onKeyDown}
      />
      <div className="jump-list">
        {places.map(({ path, title, note, icon: Icon }) => (
          <Link key={path} to={path} aria-current={path === chosen?.path} onClick={closeDialog}>
            <Icon aria-hidden data-tone="quiet" />
            <Clip text={title} />
            <span className="quiet push">{note}</span>
          </Link>
        ))}
        {places.length === 0 && <p className="quiet">{t("ui.noMatch")}</p>}
      </div>
    </Dialog>
  );
}

function onShortcut(event: globalThis.KeyboardEvent) {
  const typing =
    event.target instanceof Element && event.target.matches("input:not([type=checkbox], [type=radio]), textarea");
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || typing || dialogIsOpen()) return;
  event.preventDefault();
  openDialog(<JumpDialog />);
}

export function JumpButton() {
  const { t } = useTranslation();
  useEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);
  return (
    <Button
      className="jump-button"
      aria-keyshortcuts="Control+K Meta+K"
      aria-label={t("app.jump.title")}
      icon={<SearchOutlined aria-hidden />}
      onClick={() => openDialog(<JumpDialog />)}
    >
      <span className="roomy-only">{t("app.jump.title")}</span>
      <kbd className="badge roomy-only" data-keys={t("app.jump.shortcut")} />
    </Button>
  );
}
