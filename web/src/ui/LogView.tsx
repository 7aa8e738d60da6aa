import { ArrowDownOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useLayoutEffect, useMemo, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import stripAnsi from "strip-ansi";
import { SCROLLS } from "./keyboard";
import "./parts.css";

export const FIRST_LINES = 2000;
export const KEPT_CHARACTERS = 300_000;

/** What a terminal would leave on screen: a progress bar redraws its line after each carriage return. */
const asDrawn = (output: string) =>
  stripAnsi(output)
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");

/** A program's output, which follows its end until the reader scrolls up. */
export function LogView({ text, emptyText }: { text: string; emptyText?: string }) {
  const { t } = useTranslation();
  const box = useRef<HTMLPreElement>(null);
  // While it is scrolled up the text stands still, since new lines push the oldest out from above the reader.
  const [held, setHeld] = useState<string>();
  const shown = held ?? text;
  const drawn = useMemo(() => asDrawn(shown), [shown]);
  useLayoutEffect(() => {
    if (held === undefined) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [held, drawn]);
  function follow() {
    setHeld(undefined);
    box.current?.focus(); // the button goes
  }
  return (
    <div className="log-view">
      <pre
        ref={box}
        className="panel log-text"
        role="log"
        aria-label={t("ui.log.title")}
        {...SCROLLS}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          setHeld(scrollHeight - scrollTop - clientHeight < 8 ? undefined : shown)
        }
      >
        {drawn || <span className="quiet">{emptyText ?? t("ui.log.empty")}</span>}
      </pre>
      {held !== undefined && (
        <Button type="primary" shape="round" icon={<ArrowDownOutlined aria-hidden />} onClick={follow}>
          {t("ui.log.follow")}
        </Button>
      )}
    </div>
  );
}
