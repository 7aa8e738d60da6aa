import { CheckCircleFilled, WarningFilled } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { App, Button, Checkbox, Form, Input, Select } from "antd";
import { useTranslation } from "react-i18next";
import { formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { formatSpan, TIME_ZONE } from "../i18n/times";
import { projectsQuery } from "../projects/queries";
import { serversQuery } from "../servers/queries";
import { useSession } from "../session/useSession";
import { usersQuery } from "../settings/queries";
import { FormDialog } from "../ui/FormDialog";
import { FormOutlook } from "../ui/FormOutlook";
import { MoreFields } from "../ui/MoreFields";
import { NumberInput } from "../ui/NumberInput";
import { Status } from "../ui/Status";
import { useDebounced } from "../ui/useDebounced";
import { dayText, onTheClock } from "./days";
import { type Booking, book, changeBooking, type NewBooking, type Preview, previewQuery } from "./queries";

type Values = {
  name?: string;
  /** Empty for oneself, else a project's id, or @ and a username. */
  holder: string;
  gpus: number;
  gpu_models: string[];
  server_ids: string[];
  mig: boolean;
  start: string;
  end: string;
  weekly_until?: string;
};

const REQUIRED = [{ required: true }];
const USUAL_LENGTH_MS = 2 * 3_600_000;
const NOTES_SHOWN_S = 10;

const termsOf = ({ holder: _, name, weekly_until, ...terms }: Values) => ({
  ...terms,
  name: name?.trim() || undefined,
  weekly_until: weekly_until || null,
});

function draftOf(values: Values): NewBooking {
  const holder = values.holder.startsWith("@")
    ? { user: values.holder.slice(1) }
    : { project_id: values.holder || null };
  return { ...termsOf(values), ...holder, time_zone: TIME_ZONE };
}

function Notes({ notes }: { notes: string[] }) {
  return (
    <ul className="booking-notes quiet">
      {notes.map((note) => (
        <li key={note}>{translated(note)}</li>
      ))}
    </ul>
  );
}

function Outlook({ preview: { refusal, nearest, servers, occurrences, notes } }: { preview: Preview }) {
  const { t } = useTranslation();
  const form = Form.useFormInstance<Values>();
  if (!refusal) {
    const title = t("bookings.form.free", {
      count: occurrences,
      servers: formatList(servers.map(({ server_name }) => server_name)),
    });
    return (
      <>
        <Status tone="good" icon={CheckCircleFilled}>
          {title}
        </Status>
        {notes.length > 0 && <Notes notes={notes} />}
      </>
    );
  }
  const remedy = nearest && (
    <Button
      size="small"
      onClick={() =>
        form.setFieldsValue({
          start: onTheClock(nearest.start),
          end: onTheClock(nearest.end),
          weekly_until: nearest.weekly_until ?? "",
        })
      }
    >
      {t("bookings.form.take", { slot: formatSpan(nearest.start, nearest.end) })}
    </Button>
  );
  return (
    <>
      <Status tone="warning" icon={WarningFilled}>
        {translated(refusal)}
      </Status>
      {remedy && <div>{remedy}</div>}
    </>
  );
}

function LiveOutlook() {
  const { t } = useTranslation();
  const values = Form.useWatch((all: Values) => all);
  const complete = values?.start && values.end && values.gpus;
  const typed = complete ? JSON.stringify(draftOf({ ...values, name: undefined })) : "";
  const asked = useDebounced(typed);
  const { data, error, isPlaceholderData } = useQuery(previewQuery(asked));
  return (
    <FormOutlook stale={isPlaceholderData || asked !== typed}>
      {complete && data ? (
        <Outlook preview={data} />
      ) : (
        <p className="quiet">{error?.message ?? t("bookings.form.asking")}</p>
      )}
    </FormOutlook>
  );
}

function HolderField() {
  const { t } = useTranslation();
  const { can, user } = useSession();
  const { data: projects = [] } = useQuery(projectsQuery);
  const { data: users = [] } = useQuery({ ...usersQuery, enabled: can("everyone.manage") });
  const others = can("everyone.manage") ? users.filter(({ id, role }) => id !== user.id && role !== "viewer") : [];
  const groups = [
    { label: t("bookings.form.projects"), options: projects.map(({ id, name }) => ({ value: id, label: name })) },
    {
      label: t("bookings.form.users"),
      options: others.map(({ username }) => ({ value: `@${username}`, label: username })),
    },
  ];
  return (
    <Form.Item name="holder" label={t("bookings.field.holder")}>
      <Select
        showSearch={{ optionFilterProp: "label" }}
        options={[{ value: "", label: t("bookings.form.myself") }, ...groups.filter(({ options }) => options.length)]}
      />
    </Form.Item>
  );
}

function initialOf({ start, end, booking }: Props): Values {
  if (booking) {
    const { name, gpus, gpu_models, server_ids, mig, time_zone, weekly_until } = booking;
    const times = { start: onTheClock(booking.start, time_zone), end: onTheClock(booking.end, time_zone) };
    return { name, holder: "", gpus, gpu_models, server_ids, mig, ...times, weekly_until: weekly_until ?? "" };
  }
  const times = { start: onTheClock(start), end: onTheClock(end ?? new Date(start.getTime() + USUAL_LENGTH_MS)) };
  return { holder: "", gpus: 1, gpu_models: [], server_ids: [], mig: false, ...times };
}

type Props =
  { start: Date; end?: Date; booking?: undefined } | { booking: Booking; start?: undefined; end?: undefined };

export function BookingForm(props: Props) {
  const { booking } = props;
  const { t } = useTranslation();
  const { notification } = App.useApp();
  const [form] = Form.useForm<Values>();
  const { data: servers = [] } = useQuery(serversQuery);
  const gpus = servers.flatMap((server) => server.gpus);
  const models = [...new Set(gpus.flatMap(({ name }) => name ?? []))].sort();
  const [start, end] = [Form.useWatch("start", form), Form.useWatch("end", form)];
  async function save(values: Values) {
    if (!booking) return book(draftOf(values));
    const { name, notes } = await changeBooking(booking.id, termsOf(values));
    if (notes.length)
      notification.info({
        placement: "bottomRight",
        title: name,
        description: <Notes notes={notes} />,
        duration: NOTES_SHOWN_S,
      });
  }
  function keepLength(newStart: string) {
    // As times of no zone, so that a change of the browser's clocks adds nothing.
    const endMs = Date.parse(`${newStart}Z`) + Date.parse(`${end}Z`) - Date.parse(`${start}Z`);
    if (!Number.isNaN(endMs)) form.setFieldValue("end", onTheClock(new Date(endMs), "UTC"));
  }
  return (
    <FormDialog<Values>
      title={booking ? t("bookings.form.change", { name: booking.name }) : t("bookings.book")}
      verb={booking ? t("ui.save") : t("bookings.form.verb")}
      doneText={booking ? undefined : t("bookings.form.done")}
      width={560}
      form={form}
      initialValues={initialOf(props)}
      action={save}
    >
      <div className="field-pair">
        <Form.Item name="start" label={t("bookings.field.start")} rules={REQUIRED}>
          <Input type="datetime-local" onChange={({ target }) => keepLength(target.value)} />
        </Form.Item>
        <Form.Item name="end" label={t("bookings.field.end")} rules={REQUIRED}>
          <Input type="datetime-local" />
        </Form.Item>
        <Form.Item name="gpus" label={t("containers.field.gpus")} rules={REQUIRED}>
          <NumberInput data-autofocus min={1} precision={0} />
        </Form.Item>
        <Form.Item
          name="weekly_until"
          label={t("bookings.field.weeklyUntil")}
          extra={t("bookings.form.weeklyHint", { zone: booking?.time_zone ?? TIME_ZONE })}
        >
          <Input type="date" min={start?.slice(0, 10) || dayText(new Date())} />
        </Form.Item>
        <Form.Item name="name" label={t("containers.field.name")}>
          <Input maxLength={100} autoComplete="off" placeholder={t("ui.optional")} />
        </Form.Item>
        {!booking && <HolderField />}
      </div>
      <MoreFields>
        <div className="field-pair">
          <Form.Item name="gpu_models" label={t("bookings.field.models")}>
            <Select mode="multiple" placeholder={t("bookings.form.any")} options={models.map((value) => ({ value }))} />
          </Form.Item>
          <Form.Item name="server_ids" label={t("bookings.field.servers")}>
            <Select
              mode="multiple"
              showSearch={{ optionFilterProp: "label" }}
              placeholder={t("bookings.form.any")}
              options={servers.filter((each) => each.gpus.length).map(({ id, name }) => ({ value: id, label: name }))}
            />
          </Form.Item>
        </div>
        <Form.Item
          name="mig"
          valuePropName="checked"
          hidden={!booking?.mig && !gpus.some(({ availability }) => availability === "mig")}
        >
          <Checkbox>{t("bookings.field.mig")}</Checkbox>
        </Form.Item>
      </MoreFields>
      {!booking && <LiveOutlook />}
    </FormDialog>
  );
}
