import { queryOptions, useQuery } from "@tanstack/react-query";
import { api } from "../api/client";
import { Loaded } from "../ui/Loaded";
import { FIRST_LINES, KEPT_CHARACTERS, LogView } from "../ui/LogView";
import { at, type Container } from "./queries";

type Log = { text: string; cursor?: string };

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

export function ContainerLog({ container }: { container: Container }) {
  const query = useQuery(logQuery(container));
  if (container.docker_id === null) return <LogView text="" />;
  return <Loaded query={query}>{({ text }) => <LogView text={text} />}</Loaded>;
}
