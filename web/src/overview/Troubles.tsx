import { CheckCircleOutlined, DisconnectOutlined, FireFilled, HddFilled, WarningFilled } from "@ant-design/icons";
import { Button } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { formatCount } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { CopyLine } from "../ui/CopyLine";
import { type Look, Status } from "../ui/Status";
import { Card, CardList } from "./Card";
import { openClearImages } from "./dialogs";
import type { Overview, Trouble } from "./queries";

const LOOKS: Record<Trouble["kind"], Look> = {
  offline: { tone: "bad", icon: DisconnectOutlined },
  "gpu-fault": { tone: "bad", icon: WarningFilled },
  "driver-mismatch": { tone: "bad", icon: WarningFilled },
  disk: { tone: "bad", icon: HddFilled },
  check: { tone: "bad", icon: WarningFilled },
  backup: { tone: "bad", icon: WarningFilled },
  restore: { tone: "bad", icon: WarningFilled },
  pool: { tone: "bad", icon: DisconnectOutlined },
  standby: { tone: "bad", icon: WarningFilled },
  heat: { tone: "warning", icon: FireFilled },
};
const PLACES_SHOWN = 6;
const ENTRIES_IN_SIGHT = 2;

type Alike = [Trouble, ...Trouble[]];

/** A lost rack is one entry that names its servers, so that it cannot bury a lone fault. */
function grouped(troubles: Trouble[]): Alike[] {
  const groups = new Map<string, Alike>();
  for (const trouble of troubles) {
    const words = JSON.stringify([trouble.kind, trouble.cause, trouble.cure, trouble.command]);
    groups.set(words, [...(groups.get(words) ?? []), trouble] as Alike);
  }
  return [...groups.values()];
}

/** What breaks while the page is open comes first, or it could land below the end of the card. */
function useNewestFirst(troubles: Trouble[]) {
  const [order, setOrder] = useState<string[]>([]);
  const byKey = new Map(troubles.map((trouble) => [trouble.key, trouble]));
  const next = [...[...byKey.keys()].filter((key) => !order.includes(key)), ...order.filter((key) => byKey.has(key))];
  if (next.join() !== order.join()) setOrder(next);
  return next.map((key) => byKey.get(key) as Trouble);
}

/** What a list too long for its card holds. */
function Kinds({ troubles }: { troubles: Trouble[] }) {
  const { t } = useTranslation();
  return (
    <p className="trouble-kinds">
      {(Object.keys(LOOKS) as Trouble["kind"][]).map((kind) => {
        const count = troubles.filter((trouble) => trouble.kind === kind).length;
        return (
          count > 0 && (
            <span key={kind}>
              <span className="quiet">{t(`overview.broken.kind.${kind}`)}</span> <strong>{formatCount(count)}</strong>
            </span>
          )
        );
      })}
    </p>
  );
}

/** A trouble with no server is a whole pool's. */
function Place({ trouble: { server_id, server_name: server, gpu_ordinal: ordinal } }: { trouble: Trouble }) {
  const { t } = useTranslation();
  const { can } = useSession();
  if (!server_id) return can("pool.setup") ? <Link to="/settings?tab=pools">{server}</Link> : <span>{server}</span>;
  return (
    <Link to={`/servers/${server_id}?tab=health`}>{ordinal ? t("overview.place", { server, ordinal }) : server}</Link>
  );
}

function Entry({ alike }: { alike: Alike }) {
  const { t } = useTranslation();
  const mayMend = useSession().can("server.maintain");
  const [whole, setWhole] = useState(false);
  const [{ kind, cause, cure, command, server_id, server_name }] = alike;
  const shown = whole ? alike : alike.slice(0, PLACES_SHOWN);
  return (
    <li className="trouble">
      <div className="trouble-places">
        <Status {...LOOKS[kind]}>{t(`overview.broken.kind.${kind}`)}</Status>
        {shown.map((trouble) => (
          <Place key={trouble.key} trouble={trouble} />
        ))}
        {shown.length < alike.length && (
          <Button type="link" size="small" onClick={() => setWhole(true)}>
            {t("overview.more", { count: alike.length - shown.length })}
          </Button>
        )}
      </div>
      <p>
        {translated(cause)} {mayMend && <span className="quiet">{translated(cure)}</span>}
      </p>
      {mayMend && kind === "disk" && alike.length === 1 && (
        <div>
          <Button size="small" onClick={() => openClearImages({ id: server_id, name: server_name })}>
            {t("servers.clear.open")}
          </Button>
        </div>
      )}
      {mayMend && command && <CopyLine small text={command} />}
    </li>
  );
}

export function Troubles({ overview: { troubles, trouble_count } }: { overview: Overview }) {
  const { t } = useTranslation();
  const entries = grouped(useNewestFirst(troubles));
  return (
    <Card className="troubles" title={t("overview.broken.title")} count={trouble_count} tone="bad">
      {entries.length > ENTRIES_IN_SIGHT && <Kinds troubles={troubles} />}
      {troubles.length === 0 ? (
        <div className="all-well">
          <CheckCircleOutlined aria-hidden data-tone="good" />
          <p className="row-name">{t("overview.broken.none")}</p>
          <p className="quiet">{t("overview.broken.noneText")}</p>
        </div>
      ) : (
        <CardList leftOut={trouble_count - troubles.length}>
          {entries.map((alike) => (
            <Entry key={alike[0].key} alike={alike} />
          ))}
        </CardList>
      )}
    </Card>
  );
}
