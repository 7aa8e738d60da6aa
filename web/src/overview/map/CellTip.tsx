import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { translated } from "../../i18n/sentences";
import { liveServers, watch } from "../../live/stream";
import { isCluster } from "../../pools/queries";
import { type CellState, type MapServer, shortModel, type Trouble } from "../queries";
import { Swatch } from "./Legend";

type Props = { server: MapServer; gpu: number; troubles: Trouble[] };

export function CellTip({ server: { id, name, states, gpu_percents }, gpu, troubles }: Props) {
  const { t } = useTranslation();
  useEffect(() => watch(id), [id]);
  const model = liveServers.use((servers) => servers.get(id)?.gpus[gpu]?.name);
  const pool = liveServers.use((servers) => {
    const server = servers.get(id);
    return isCluster(server?.pool_id) && server?.pool_name;
  });
  const [state, percent, ordinal] = [states[gpu] as CellState, gpu_percents[gpu], gpu + 1];
  const own = troubles.filter(({ server_id, gpu_ordinal }) => server_id === id && (gpu_ordinal ?? ordinal) === ordinal);
  return (
    <>
      <span className="entry-line">
        <span className="clip row-name">{t("overview.place", { server: name, ordinal })}</span>
        {model && <span className="clip quiet push">{shortModel(model)}</span>}
      </span>
      <span className="entry-line">
        <Swatch state={state} />
        {t(`overview.map.state.${state}`)}
        {typeof percent === "number" && <span className="end quiet push">{t("overview.map.use", { percent })}</span>}
      </span>
      {pool && <small className="quiet">{t("pools.nodeOf", { name: pool })}</small>}
      <small className="quiet">
        {own.map(({ cause }) => translated(cause)).join(" ") || t(`overview.map.meaning.${state}`)}
      </small>
    </>
  );
}
