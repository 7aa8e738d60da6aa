import { ExclamationCircleFilled, WarningFilled } from "@ant-design/icons";
import { Status } from "./Status";

/** What is wrong with a row, beneath it. The hub puts a command between backticks. */
export function RowProblem({ tone, text }: { tone: "warning" | "bad"; text: string }) {
  const [before, command, ...after] = text.split("`");
  return (
    <p className="row-problem">
      <Status tone={tone} icon={tone === "bad" ? WarningFilled : ExclamationCircleFilled}>
        {before}
        {command && <code>{command}</code>}
        {after.join("`")}
      </Status>
    </p>
  );
}
