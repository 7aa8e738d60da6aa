import { translated } from "../i18n/sentences";
import { Line, type LineProps } from "../ui/Table";
import "./queue.css";

type Work = { reason: string | null; reason_code?: string | null; no_estimate_reason?: string | null };

/** A table's row of work. Its reason is a sentence or two, which no column has room for, so it stands beneath. */
export function LineWithReason<Row extends Work>(props: LineProps<Row>) {
  const { reason, reason_code, no_estimate_reason } = props.row;
  const said = reason_code !== "cancelled" && reason && (
    <p className="reason quiet">
      {translated(reason)} {translated(no_estimate_reason)}
    </p>
  );
  return <Line {...props} below={said} />;
}
