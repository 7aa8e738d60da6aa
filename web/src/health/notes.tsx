import { MinusCircleOutlined } from "@ant-design/icons";
import { t } from "i18next";
import { Link } from "react-router";
import { translated } from "../i18n/sentences";
import { isCluster } from "../pools/queries";
import { ClearImagesAction } from "../servers/ClearImages";
import type { Gpu, Server } from "../servers/queries";
import { Status } from "../ui/Status";
import { Advice, AdviceLine } from "./Advice";
import { gpuConcerns, serverConcerns } from "./concerns";
import { ForgetGpu } from "./ForgetGpu";
import { MaintenanceLine } from "./MaintenanceLine";

const isCordoned = ({ maintenance }: Server) => !!maintenance && maintenance.state !== "open";

/** Says that an online server takes no work, unless its maintenance line does. */
function Closed({ server }: { server: Server }) {
  if (!server.closed || server.status === "offline" || isCordoned(server)) return null;
  return (
    <p className="note-line">
      <Status tone="warning" icon={MinusCircleOutlined}>
        {t("health.closed", { reason: translated(server.closed) })}
      </Status>
    </p>
  );
}

export const hasNotes = (server: Server) =>
  (server.status === "online" && !!server.closed) ||
  !!server.maintenance ||
  serverConcerns(server).length > 0 ||
  server.gpus.some((gpu) => gpu.maintenance || gpuConcerns(server, gpu).length > 0);

/** One line for each thing that is amiss with a server or its GPUs, for its row in the list. */
export function RowNotes({ server }: { server: Server }) {
  const label = ({ ordinal }: Gpu) => t("servers.gpu.numbered", { ordinal });
  return (
    <div className="notes">
      <MaintenanceLine server={server} />
      <Closed server={server} />
      {serverConcerns(server).map((concern) => (
        <AdviceLine key={concern.key} concern={concern} />
      ))}
      {server.gpus.flatMap((gpu) => [
        ...gpuConcerns(server, gpu).map((concern) => (
          <AdviceLine key={`${gpu.ordinal} ${concern.key}`} concern={concern} subject={label(gpu)} />
        )),
        <MaintenanceLine key={gpu.ordinal} server={server} gpu={gpu} subject={label(gpu)} />,
      ])}
    </div>
  );
}

/** The same lines above a tab of the server's page. */
export function BriefNotes({ server }: { server: Server }) {
  return (
    hasNotes(server) && (
      <div className="panel server-notes">
        <RowNotes server={server} />
      </div>
    )
  );
}

/** What is amiss with the server as a whole, written out above its GPUs, which carry their own notes. */
export function ServerNotes({ server }: { server: Server }) {
  const fullDisk = server.troubles.find(({ kind }) => kind === "disk");
  const silence = server.troubles.find(({ kind }) => kind === "offline");
  const { asleep, wake_failed } = server.power;
  const absence = (wake_failed && silence?.cause) || t("servers.offlineText");
  return (
    <div className="panel notes server-notes">
      <MaintenanceLine server={server} />
      <Closed server={server} />
      {asleep && <p className="quiet">{t("power.demand.asleep")}</p>}
      {server.status === "offline" && !asleep && (
        <Advice concern={{ ...silence, key: "offline", tone: "warning", cause: absence }} />
      )}
      {serverConcerns(server).map((concern) => (
        <Advice key={concern.key} concern={concern}>
          {concern.key === fullDisk?.key && (
            <div className="inline">
              <ClearImagesAction size="small" server={server} />
              <Link to="?tab=health">{t("health.disk.see")}</Link>
            </div>
          )}
        </Advice>
      ))}
    </div>
  );
}

export const hasGpuNotes = (server: Server, gpu: Gpu) => !!gpu.maintenance || gpuConcerns(server, gpu).length > 0;

export function GpuNotes({ server, gpu }: { server: Server; gpu: Gpu }) {
  return (
    <div className="notes gpu-notes">
      {gpuConcerns(server, gpu).map((concern) => (
        <Advice key={concern.key} concern={concern}>
          {concern.tone === "bad" && !isCluster(server.pool_id) && <ForgetGpu server={server} gpu={gpu} />}
        </Advice>
      ))}
      <MaintenanceLine server={server} gpu={gpu} />
    </div>
  );
}
