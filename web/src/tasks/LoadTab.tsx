import { useQuery } from "@tanstack/react-query";
import { LoadCharts } from "../load/LoadTab";
import { Loaded } from "../ui/Loaded";
import { useChoices } from "./choices";
import type { Task } from "./queries";
import { taskLoadQuery } from "./results";

export default function LoadTab({ task }: { task: Task }) {
  const { rank, memberSelect } = useChoices(task);
  return (
    <>
      {memberSelect && <div>{memberSelect}</div>}
      <Loaded query={useQuery(taskLoadQuery(task, rank))}>{(load) => <LoadCharts work={task} load={load} />}</Loaded>
    </>
  );
}
