import { ExperimentOutlined } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Button, type ButtonProps, Select } from "antd";
import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { useLiveServer } from "../live/useLiveServer";
import { type Server, serversQuery } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Action } from "../ui/Action";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { checkupQuery, type Drill, setDrill } from "./queries";
import "./health.css";

const STRIKES: Record<Drill["fault"], "gpu" | "server"> = {
  "lost-gpu": "gpu",
  hang: "gpu",
  "xid-79": "gpu",
  ecc: "gpu",
  "program-xid": "gpu",
  heat: "gpu",
  "full-disk": "server",
  "driver-mismatch": "server",
  "cut-network": "server",
};
const FAULTS = Object.keys(STRIKES) as Drill["fault"][];

function Drills({ fetched }: { fetched: Server }) {
  const { t } = useTranslation();
  const server = useLiveServer(fetched);
  const pickerId = useId();
  const [chosenUuid, setChosenUuid] = useState(server.gpus[0]?.uuid ?? null);
  const underWay = useQuery(checkupQuery(server.id)).data?.drills ?? [];
  const change = useMutation({
    mutationFn: ({ drill, active }: { drill: Drill; active: boolean }) => setDrill(server.id, drill, active),
  });
  const label = (uuid: string | null) =>
    t("servers.gpu.numbered", { ordinal: server.gpus.find((gpu) => gpu.uuid === uuid)?.ordinal });
  const cut = server.status === "offline" || underWay.some(({ fault }) => fault === "cut-network");
  const button = (drill: Drill, active: boolean, text: string, blockedBy?: string | false) => (
    <Action
      key={`${active} ${drill.gpu_uuid}`}
      size="small"
      danger={!active}
      blockedBy={(cut && t("health.drill.unreachable")) || blockedBy}
      onClick={() => change.mutate({ drill, active })}
    >
      {text}
    </Action>
  );
  return (
    <>
      <div className="drill-picker">
        <label htmlFor={pickerId}>{t("servers.gpu.ordinal")}</label>
        <Select
          id={pickerId}
          value={chosenUuid}
          onChange={setChosenUuid}
          options={server.gpus.map(({ uuid, owners }) => ({
            value: uuid,
            label: [label(uuid), ...owners].join(" · "),
          }))}
        />
      </div>
      <ul className="panel rows drills">
        {FAULTS.map((fault) => {
          const ofGpu = STRIKES[fault] === "gpu";
          const gpu_uuid = ofGpu ? chosenUuid : null;
          const running = underWay.filter((drill) => drill.fault === fault);
          return (
            <li key={fault} data-under-way={running.length > 0}>
              <div>
                <b>{t(`health.drill.name.${fault}`)}</b>
                {running.length > 0 && <span className="badge">{t("health.drill.underWay")}</span>}
                <p className="quiet">{t(`health.drill.about.${fault}`)}</p>
              </div>
              {running.map((drill) =>
                button(
                  drill,
                  false,
                  ofGpu ? t("health.drill.endOn", { gpu: label(drill.gpu_uuid) }) : t("health.drill.end"),
                ),
              )}
              {!running.some((drill) => drill.gpu_uuid === gpu_uuid) &&
                button(
                  { fault, gpu_uuid },
                  true,
                  t("health.drill.inject"),
                  ofGpu && !gpu_uuid && t("servers.gpu.none"),
                )}
            </li>
          );
        })}
      </ul>
      <Refusal error={change.error} />
    </>
  );
}

function DrillDialog({ serverId }: { serverId?: string }) {
  const { t } = useTranslation();
  const pickerId = useId();
  const [chosenId, setChosenId] = useState(serverId);
  return (
    <Dialog title={t("health.drill.title")} width={640} style={{ top: 40 }}>
      <p className="quiet">{t("health.drill.intro")}</p>
      <Loaded query={useQuery(serversQuery)}>
        {(servers) => {
          const simulated = servers.filter((server) => server.simulated);
          const server = simulated.find(({ id }) => id === chosenId) ?? simulated[0];
          if (!server) return <p>{t("health.drill.noServer")}</p>;
          return (
            <div className="drill-form">
              <div className="drill-picker">
                <label htmlFor={pickerId}>{t("servers.title")}</label>
                <Select
                  id={pickerId}
                  showSearch={{ optionFilterProp: "label" }}
                  value={server.id}
                  onChange={setChosenId}
                  options={simulated.map(({ id, name }) => ({ value: id, label: name }))}
                />
              </div>
              <Drills key={server.id} fetched={server} />
            </div>
          );
        }}
      </Loaded>
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {t("ui.close")}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}

/** Opens the drills of the simulated servers, starting on `serverId`. */
export function InjectFault({ serverId, ...look }: ButtonProps & { serverId?: string }) {
  const { t } = useTranslation();
  return (
    useSession().can("server.drill") && (
      <Button
        {...look}
        icon={<ExperimentOutlined aria-hidden />}
        onClick={() => openDialog(<DrillDialog serverId={serverId} />)}
      >
        {t("health.drill.title")}
      </Button>
    )
  );
}
