import { CodeOutlined } from "@ant-design/icons";
import { Alert, Button } from "antd";
import { useEffect, useState } from "react";
import { useTranslation } from "react-i18next";
import { GatewayUnreachable } from "../api/tunnel";
import type { Container } from "../containers/queries";
import { Action } from "../ui/Action";
import { Notice } from "../ui/Notice";
import { runShell } from "./shell";
import { useScreen } from "./useScreen";
import "./terminal.css";

// A program that was cut off leaves these on: the other screen, and the mouse's reports. Then a soft reset.
const PLAIN_MODES = "\x1b[?1047l\x1b[?1000l\x1b[!p\r\n";

function Shell({ id, running }: { id: string; running: boolean }) {
  const { t } = useTranslation();
  const [element, setElement] = useState<HTMLElement | null>(null);
  const terminal = useScreen(element);
  const [tries, setTries] = useState(0);
  const [state, setState] = useState<"connecting" | "open" | number | Error>("connecting");

  useEffect(() => {
    if (!terminal) return;
    const leaving = new AbortController();
    const end = (why: number | Error) => leaving.signal.aborted || setState(why);
    setState("connecting");
    if (tries > 0) terminal.write(PLAIN_MODES, () => terminal.focus());
    runShell(id, terminal, leaving.signal, () => setState("open")).then(end, end);
    return () => leaving.abort();
  }, [id, terminal, tries]);

  return (
    <>
      {typeof state !== "string" && (
        <Alert
          type={state instanceof Error ? "warning" : "info"}
          showIcon
          title={
            state instanceof Error
              ? state.message
              : state
                ? t("terminal.endedWith", { code: state })
                : t("terminal.ended")
          }
          action={
            <div className="inline">
              {state instanceof GatewayUnreachable && (
                <Button size="small" href={state.checkUrl} target="_blank" rel="noreferrer">
                  {t("terminal.checkGateway")}
                </Button>
              )}
              <Action size="small" blockedBy={!running && t("terminal.notRunning")} onClick={() => setTries(tries + 1)}>
                {t("terminal.reconnect")}
              </Action>
            </div>
          }
        />
      )}
      <div className="panel terminal-frame" aria-busy={state === "connecting" || undefined}>
        <div ref={setElement} />
      </div>
      {typeof state === "string" && (
        <p className="quiet">{state === "open" ? t("terminal.hint") : t("terminal.connecting")}</p>
      )}
    </>
  );
}

export default function TerminalTab({ container: { id, state } }: { container: Container }) {
  const { t } = useTranslation();
  const running = state === "running";
  // What was on the screen stays when the container stops.
  const [openedId, setOpenedId] = useState<string>();
  if (running && openedId !== id) setOpenedId(id);
  if (openedId === id) return <Shell key={id} id={id} running={running} />;
  return <Notice icon={CodeOutlined} title={t("terminal.notRunning")} text={t("terminal.notRunningText")} />;
}
