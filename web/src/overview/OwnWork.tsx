import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { partAsked } from "../containers/asked";
import { ContainerState, ServerLink } from "../containers/marks";
import { type Container, containersQuery } from "../containers/queries";
import { translated } from "../i18n/sentences";
import { Clip } from "../ui/Clip";
import { Loaded } from "../ui/Loaded";
import { Card, CardList } from "./Card";
import type { Overview } from "./queries";

const MOST_SHOWN = 50;

const hasEnded = ({ state }: Container) => state === "stopped" || state === "failed";
const liveThenNewest = (one: Container, other: Container) =>
  Number(hasEnded(one)) - Number(hasEnded(other)) || other.created_at.localeCompare(one.created_at);

/** For those whose list of containers holds only their own. */
export function OwnWork({ overview: { idle } }: { overview: Overview }) {
  const { t } = useTranslation();
  const idleIds = new Set(idle.map(({ id }) => id));
  return (
    <Card
      className="own-work"
      title={t("overview.own.title")}
      beside={<Link to="/containers">{t("overview.own.all")}</Link>}
    >
      <Loaded query={useQuery(containersQuery)}>
        {(containers) => (
          <CardList leftOut={containers.length - MOST_SHOWN} emptyText={t("overview.own.none")}>
            {[...containers]
              .sort(liveThenNewest)
              .slice(0, MOST_SHOWN)
              .map((container) => (
                <li key={container.id}>
                  <Link className="row-link" to={`/containers/${container.id}`}>
                    <Clip text={container.name} />
                  </Link>
                  <ContainerState container={container} />
                  <span>{partAsked(container) ?? t("overview.gpus", { count: container.gpus })}</span>
                  <ServerLink container={container} />
                  {idleIds.has(container.id) ? (
                    <span data-tone="warning">{t("overview.own.idle")}</span>
                  ) : (
                    <Clip className="quiet" text={translated(container.reason) ?? container.image} />
                  )}
                </li>
              ))}
          </CardList>
        )}
      </Loaded>
    </Card>
  );
}
