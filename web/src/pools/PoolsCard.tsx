import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { translated } from "../i18n/sentences";
import { Card } from "../overview/Card";
import { Clip } from "../ui/Clip";
import { PoolStatus } from "./marks";
import { usePools } from "./queries";

export function PoolsCard() {
  const { t } = useTranslation();
  const pools = usePools();
  if (pools.length === 0) return null;
  return (
    <Card className="pools-card" title={t("pools.title")}>
      <ul>
        {pools.map((pool) => (
          <li key={pool.id}>
            <Link className="row-link" to={`/servers?pool=${pool.id}`}>
              <Clip text={pool.name} />
            </Link>
            <PoolStatus pool={pool} />
            <span className="quiet">
              {t("pools.size", { count: pool.server_count, free: pool.free_gpu_count, total: pool.gpu_count })}
            </span>
            {pool.problem && <small className="quiet">{translated(pool.problem)}</small>}
          </li>
        ))}
      </ul>
    </Card>
  );
}
