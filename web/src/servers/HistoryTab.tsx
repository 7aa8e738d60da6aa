import { Segmented } from "antd";
import { useTranslation } from "react-i18next";
import { HistoryCharts } from "../history/HistoryCharts";
import { History } from "../log/History";
import { useUrlState } from "../ui/useUrlState";
import type { Server } from "./queries";

export function HistoryTab({ server: { id, gpus } }: { server: Server }) {
  const { t } = useTranslation();
  const [chosen, setChosen] = useUrlState("gpu");
  const uuid = gpus.find((gpu) => gpu.uuid === chosen)?.uuid ?? "";
  const options = gpus.flatMap(({ uuid: value, ordinal }) =>
    value ? [{ value, label: t("servers.gpu.numbered", { ordinal }) }] : [],
  );
  const subjects = (
    <div className="history-subjects">
      <Segmented
        aria-label={t("servers.details.chartsOf")}
        value={uuid}
        onChange={setChosen}
        options={[{ value: "", label: t("servers.details.wholeServer") }, ...options]}
      />
    </div>
  );
  return (
    <div className="stack">
      <HistoryCharts serverId={id} gpuUuid={uuid || undefined} heading={subjects} />
      <h2>{t("log.title")}</h2>
      <History about={id} />
    </div>
  );
}
