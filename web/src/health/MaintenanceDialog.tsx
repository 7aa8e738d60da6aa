import { ToolOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, type ButtonProps, Form, Input, Segmented, Select } from "antd";
import { useTranslation } from "react-i18next";
import { formatTime } from "../i18n/format";
import type { Gpu, Server } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Clip } from "../ui/Clip";
import { openDialog } from "../ui/Dialogs";
import { FormDialog } from "../ui/FormDialog";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { type Maintenance, setMaintenance, workQuery } from "./queries";
import "./health.css";

/** One GPU or, with none, the whole server. */
export type Target = { server: Server; gpu?: Gpu };

type State = Maintenance["state"];
type Values = { state: State; grace: "wait" | "unchanged" | number; note: string };

const STATES = ["open", "cordoned", "draining"] as const;
const GRACE_MINUTES = [15];
const GRACE_HOURS = [1, 4, 12, 24, 72];
const MAX_NOTE_LENGTH = 1000;

function Affected({ server, gpu, stopped }: Target & { stopped: boolean }) {
  const { t } = useTranslation();
  return (
    <Loaded query={useQuery(workQuery(server.id, gpu?.uuid))}>
      {(affected) => {
        if (affected.length === 0) return <p>{t("health.maintenance.nothingRuns")}</p>;
        return (
          <>
            <p>{stopped ? t("health.maintenance.willStop") : t("health.maintenance.willWait")}</p>
            <ul className="panel affected" {...SCROLLS}>
              {affected.map(({ id, name, owner }) => (
                <li key={id}>
                  <Clip text={name} />
                  <Clip className="quiet" text={owner} />
                </li>
              ))}
            </ul>
          </>
        );
      }}
    </Loaded>
  );
}

export function MaintenanceDialog({ server, gpu, proposed }: Target & { proposed?: State }) {
  const { t } = useTranslation();
  const [form] = Form.useForm<Values>();
  const { maintenance } = gpu ?? server;
  const before = maintenance?.state ?? "open";
  const stopAt = maintenance?.stop_at;
  const reopening = proposed === "open" && before !== "open";
  const initial: Values = {
    state: proposed ?? maintenance?.state ?? "cordoned",
    grace: stopAt ? "unchanged" : "wait",
    note: reopening ? "" : (maintenance?.note ?? ""),
  };
  const state = Form.useWatch("state", form) ?? initial.state;
  const grace = Form.useWatch("grace", form) ?? initial.grace;
  const stopped = state === "draining" && grace !== "wait";
  const verb = ({ open: "reopen", cordoned: "cordon", draining: "drain" } as const)[state];

  function save({ note }: Values) {
    // Left out, `grace_s` keeps the time that was set before; null takes it away.
    const grace_s = state !== "draining" || grace === "unchanged" ? undefined : grace === "wait" ? null : grace;
    return setMaintenance(server.id, gpu?.uuid ?? null, { state, note, grace_s });
  }

  return (
    <FormDialog<Values>
      title={t(gpu ? "health.maintenance.gpuTitle" : "health.maintenance.title", {
        name: server.name,
        ordinal: gpu?.ordinal,
      })}
      verb={state === before ? t("ui.save") : t(`health.maintenance.verb.${verb}`)}
      danger={stopped}
      form={form}
      width={520}
      initialValues={initial}
      action={save}
    >
      <Form.Item name="state" extra={t(`health.maintenance.means.${state}`)}>
        <Segmented
          block
          aria-label={t("health.maintenance.open")}
          options={STATES.map((value) => ({ value, label: t(`health.maintenance.choice.${value}`) }))}
        />
      </Form.Item>
      {state === "draining" && (
        <>
          <Form.Item name="grace" label={t("health.maintenance.grace.label")}>
            <Select
              options={[
                ...(stopAt
                  ? [{ value: "unchanged", label: t("health.maintenance.grace.at", { time: formatTime(stopAt) }) }]
                  : []),
                { value: "wait", label: t("health.maintenance.grace.wait") },
                { value: 0, label: t("health.maintenance.grace.now") },
                ...GRACE_MINUTES.map((count) => ({
                  value: count * 60,
                  label: t("health.maintenance.grace.minutes", { count }),
                })),
                ...GRACE_HOURS.map((count) => ({
                  value: count * 3600,
                  label: t("health.maintenance.grace.hours", { count }),
                })),
              ]}
            />
          </Form.Item>
          <div className="stack drain-cost">
            <Affected server={server} gpu={gpu} stopped={stopped} />
          </div>
        </>
      )}
      <Form.Item
        name="note"
        label={t("health.maintenance.note")}
        rules={[{ max: MAX_NOTE_LENGTH, message: t("health.maintenance.tooLong", { count: MAX_NOTE_LENGTH }) }]}
      >
        <Input.TextArea data-autofocus autoSize={{ minRows: 2, maxRows: 6 }} placeholder={t("ui.optional")} />
      </Form.Item>
    </FormDialog>
  );
}

export function MaintenanceAction({ server, gpu, ...look }: Target & ButtonProps) {
  const { t } = useTranslation();
  const ofGpu = gpu && t("health.maintenance.gpuTitle", { name: server.name, ordinal: gpu.ordinal });
  return (
    useSession().can("server.maintain") && (
      <Button
        {...look}
        icon={<ToolOutlined aria-hidden />}
        title={ofGpu}
        aria-label={ofGpu}
        onClick={() => openDialog(<MaintenanceDialog server={server} gpu={gpu} />)}
      >
        {t("health.maintenance.open")}
      </Button>
    )
  );
}
