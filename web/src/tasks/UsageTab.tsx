import { useQuery } from "@tanstack/react-query";
import { Loaded } from "../ui/Loaded";
import { UsageCharts } from "../usage/UsageTab";
import { useChoices } from "./choices";
import type { Task } from "./queries";
import { taskUsageQuery } from "./results";

export default function UsageTab({ task }: { task: Task }) {
  const { rank, memberSelect } = useChoices(task);
  return (
    <>
      {memberSelect && <div>{memberSelect}</div>}
      <Loaded query={useQuery(taskUsageQuery(task, rank))}>
        {(usage) => <UsageCharts work={task} usage={usage} />}
      </Loaded>
    </>
  );
}
