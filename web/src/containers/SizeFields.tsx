import { useQuery } from "@tanstack/react-query";
import { Form, Input, Select } from "antd";
import { t } from "i18next";
import { formatShare } from "../i18n/format";
import { useFreeProfiles } from "../mig/useFreeProfiles";
import { overviewQuery } from "../overview/queries";
import { isCluster, usePools } from "../pools/queries";
import { freeGpuCount } from "../servers/fleet";
import { type Server, serversQuery } from "../servers/queries";
import { NumberInput } from "../ui/NumberInput";
import type { Asked } from "./asked";
import { parseMib, parsesWith, typedGib } from "./typed";
import "./containers.css";

/** `part` is "" for whole GPUs, a share as a number, BY_MEMORY, or a MIG profile's name. */
export type Size = {
  gpus: number;
  part: string | number;
  gpu_memory?: string;
  model: string;
  server_id: string;
  pool_id: string;
};

const BY_MEMORY = "memory";
const SHARES = [1 / 2, 1 / 4, 1 / 8];

export function sizeOf(asked: Asked & { gpus?: number; model?: string }): Size {
  const { gpus = 1, gpu_share, gpu_memory_mib, mig_profile, model = "" } = asked;
  const part = gpu_memory_mib ? BY_MEMORY : (gpu_share ?? mig_profile ?? "");
  return { gpus, part, gpu_memory: typedGib(gpu_memory_mib), model, server_id: "", pool_id: "" };
}

export function requestOf({ gpus, part, gpu_memory, model }: Size) {
  return {
    gpus: part ? 1 : gpus,
    gpu_share: typeof part === "number" ? part : null,
    gpu_memory_mib: (part === BY_MEMORY && parseMib(gpu_memory)) || null,
    mig_profile: isProfile(part) ? String(part) : null,
    gpu_models: model ? [model] : [],
  };
}

const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);

type Props = { onlyServerId?: string | null; onlyPoolId?: string | null };

/** What is free now, of what the form has chosen so far. */
function useRoom({ onlyServerId, onlyPoolId }: Props) {
  const form = Form.useFormInstance<Size>();
  const serverId = Form.useWatch("server_id", form) || onlyServerId || undefined;

  const model = Form.useWatch("model", form);

  const poolId = Form.useWatch("pool_id", form) || onlyPoolId;
  const servers = useQuery(serversQuery).data?.filter(({ pool_id }) => !poolId || pool_id === poolId);
  const isNode = isCluster(servers?.find(({ id }) => id === serverId)?.pool_id);
  const profiles = useFreeProfiles(isNode ? undefined : serverId);
  const takesShares = !(
    isNode ||
    isCluster(poolId) ||
    (servers?.length && servers.every(({ pool_id }) => isCluster(pool_id)))
  );
  const online = servers?.filter(({ status }) => status === "online") ?? [];
  const candidates = online.filter(({ id }) => !serverId || id === serverId);
  const models = [...new Set(servers?.flatMap(({ gpus }) => gpus.flatMap(({ name }) => name ?? [])))].sort();

  // A server calls a GPU free while nothing runs on it. The Overview knows which are booked or held besides.
  const states = new Map(useQuery(overviewQuery).data?.map.map(({ id, states }) => [id, states]));
  const ofModel = ({ id, gpus }: Server, held: boolean) =>
    gpus.filter(({ name }, index) => (!model || name === model) && (states.get(id)?.[index] === "held") === held);
  const suitable = (server: Server) => ofModel(server, false);
  const held = sum(candidates.map((server) => ofModel(server, true).length));
  const freeOn = (server: Server) => freeGpuCount({ ...server, gpus: suitable(server) });
  const free = sum(candidates.map(freeOn));
  const most = Math.max(0, ...candidates.map(freeOn));
  const gpus = candidates.flatMap(suitable);
  const freeShares = (share: number) => sum(gpus.map(({ free_share }) => Math.floor(free_share / share + 1e-6)));
  const mostGib = Math.max(0, ...gpus.map((gpu) => (gpu.free_share * (gpu.memory_total_mib ?? 0)) / 1024));

  return { poolId, servers, online, models, profiles, takesShares, held, free, most, mostGib, freeOn, freeShares };
}

const choice = (name: string, free: number) => t("containers.form.serverChoice", { name, free });
const isProfile = (part: Size["part"]) => typeof part === "string" && part !== "" && part !== BY_MEMORY;

/** How many GPUs, or what part of one: each choice says what is free now. */
export function SizeFields(props: Props & { focused?: boolean }) {
  const form = Form.useFormInstance<Size>();
  const [part, model] = [Form.useWatch("part", form), Form.useWatch("model", form)];
  const { servers, models, profiles, takesShares, held, free, most, mostGib, freeShares } = useRoom(props);
  const freeNow = t(most < free ? "containers.form.freeSpread" : "containers.form.free", { free, most });
  const shares = [...new Set(typeof part === "number" ? [...SHARES, part] : SHARES)];

  const shareChoices = [
    ...shares.map((value) => ({
      value,
      label: choice(t("containers.size.share", { share: formatShare(value) }), freeShares(value)),
    })),
    { value: BY_MEMORY, label: t("containers.size.byMemory") },
  ];
  const parts = [
    { value: "", label: t("containers.size.whole") },
    ...(takesShares ? shareChoices : []),
    ...profiles.map(({ profile, count }) => ({
      value: profile,
      label: choice(t("containers.size.mig", { profile }), count),
    })),
  ];

  const hint = part
    ? t(isProfile(part) ? "containers.size.migText" : "containers.size.shareText")
    : held
      ? t("containers.form.freeAndHeld", { freeNow, held })
      : freeNow;
  return (
    <Form.Item extra={servers && hint}>
      <div className="size-fields">
        <Form.Item name="part" label={t("containers.size.part")}>
          <Select options={parts} onChange={() => form.setFieldValue("gpus", 1)} />
        </Form.Item>
        {part === BY_MEMORY ? (
          <Form.Item
            name="gpu_memory"
            label={t("containers.size.gpuMemory")}
            rules={[{ required: true, whitespace: true }, parsesWith(parseMib)]}
            extra={t("containers.size.mostMemory", { gib: Math.floor(mostGib) })}
          >
            <Input autoComplete="off" />
          </Form.Item>
        ) : (
          <Form.Item name="gpus" label={t("containers.field.gpus")} rules={[{ required: true }]}>
            <NumberInput data-autofocus={props.focused || undefined} disabled={!!part} min={0} precision={0} />
          </Form.Item>
        )}

        <Form.Item
          name="model"
          label={t("containers.form.model")}
          hidden={!model && (models.length < 2 || !!props.onlyServerId)}
        >
          <Select
            options={[{ value: "", label: t("containers.form.anyModel") }, ...models.map((value) => ({ value }))]}
          />
        </Form.Item>
      </div>
    </Form.Item>
  );
}

/** Where it goes, for the few who care. */
export function PlaceFields() {
  const form = Form.useFormInstance<Size>();
  const pools = usePools();
  const { poolId, servers, online, freeOn } = useRoom({});
  function onPoolChange(id: string) {
    form.setFieldsValue({
      server_id: "",
      model: "",
      ...(isCluster(id) && !isProfile(form.getFieldValue("part")) && { part: "" }),
    });
  }

  return (
    <div className="field-pair">
      {pools.length > 0 && (
        <Form.Item name="pool_id" label={t("pools.field")} extra={isCluster(poolId) && t("pools.inCluster")}>
          <Select
            onChange={onPoolChange}
            options={[
              { value: "", label: t("pools.first") },
              ...pools.map(({ id, name, free_gpu_count }) => ({ value: id, label: choice(name, free_gpu_count) })),
            ]}
          />
        </Form.Item>
      )}
      <Form.Item name="server_id" label={t("containers.field.server")} hidden={servers?.length === 1}>
        <Select
          showSearch={{ optionFilterProp: "label" }}
          options={[
            { value: "", label: t("containers.form.anyServer") },
            ...online.map((server) => ({ value: server.id, label: choice(server.name, freeOn(server)) })),
          ]}
        />
      </Form.Item>
    </div>
  );
}
