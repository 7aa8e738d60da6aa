import { queryOptions, useQuery } from "@tanstack/react-query";
import { useLayoutEffect, useRef } from "react";
import { useTranslation } from "react-i18next";
import stripAnsi from "strip-ansi";
import { api } from "../api/client";
import { Loaded } from "../ui/Loaded";
import { at, type Container } from "./queries";

const FIRST_LINES = 2000;
const KEPT_CHARACTERS = 300_000;

type Log = { text: string; cursor?: string };

/** What a terminal would leave on screen: a progress bar redraws its line after each carriage return. */
export const asDrawn = (output: string) =>
  stripAnsi(output)
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");

const logQuery = ({ id, docker_id }: Container) =>
  queryOptions({
    queryKey: ["container-log", id, docker_id],
    enabled: docker_id !== null,
    refetchInterval: 1000,
    gcTime: 0,
    async queryFn({ client, queryKey }): Promise<Log> {
      const { text = "", cursor } = client.getQueryData<Log>(queryKey) ?? {};
      const { data = "", response } = await api.GET("/api/v1/containers/{id}/logs", {
        params: { ...at(id), query: cursor ? { after: cursor } : { tail: FIRST_LINES } },
        parseAs: "text",
      });
      return {
        text: ((cursor ? text : "") + data).slice(-KEPT_CHARACTERS),
        cursor: response.headers.get("X-Log-Cursor") || cursor,
      };
    },
  });

export function Output({ text }: { text: string }) {
  const { t } = useTranslation();
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  return (
    <pre
      ref={box}
      className="panel container-log"
      role="log"
      aria-label={t("containers.log.title")}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text ? asDrawn(text) : <span className="quiet">{t("containers.log.empty")}</span>}
    </pre>
  );
}

export function ContainerLog({ container }: { container: Container }) {
  const query = useQuery(logQuery(container));
  if (container.docker_id === null) return <Output text="" />;
  return <Loaded query={query}>{({ text }) => <Output text={text} />}</Loaded>;
}
