import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { AdviceLine } from "../health/Advice";
import { gpuConcerns } from "../health/concerns";
import { useLiveServer } from "../live/useLiveServer";
import { isUnwatched } from "../pools/marks";
import { type Gpu, type Server, serverQuery } from "../servers/queries";
import { Clip } from "../ui/Clip";
import { Meter, Unknown } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import type { Container } from "./queries";

function Figures({ gpu }: { gpu: Gpu }) {
  const { t } = useTranslation();
  return (
    <dl>
      <dt>{t("containers.gpu.use")}</dt>
      <dd>
        <Meter percent={gpu.gpu_percent} />
      </dd>
      <dt>{t("containers.gpu.memory")}</dt>
      <dd>
        <Meter percent={gpu.memory_percent} />
      </dd>
    </dl>
  );
}

function Rows({ container, fetched }: { container: Container; fetched: Server }) {
  const { t } = useTranslation();
  const server = useLiveServer(fetched);
  // The neighbours of an instance or a share count in their GPU's figures, and an offline server's are old.
  const ownFigures = !container.mig_profile && !container.share && server.status === "online";
  return (
    <ul className={`panel held-gpus ${isUnwatched(server) ? "unwatched" : ""}`} aria-label={t("containers.field.gpus")}>
      {container.gpu_uuids.map((uuid) => {
        const gpu = server.gpus.find((each) => each.uuid === uuid);
        return (
          <li key={uuid}>
            <div>
              {gpu && <b>{t("servers.gpu.numbered", { ordinal: gpu.ordinal })}</b>}
              <span>{gpu?.name ?? <Unknown />}</span>
              <Clip className="quiet mono" text={uuid} />
            </div>
            {gpu && ownFigures && <Figures gpu={gpu} />}
            {gpu && gpuConcerns(server, gpu).map((concern) => <AdviceLine key={concern.key} concern={concern} />)}
          </li>
        );
      })}
    </ul>
  );
}

/** Which GPUs a container holds, how hard it drives them, and what ails them. */
export function HeldGpus({ container, serverId }: { container: Container; serverId: string }) {
  return (
    <Loaded query={useQuery(serverQuery(serverId))}>
      {(server) => <Rows container={container} fetched={server} />}
    </Loaded>
  );
}
