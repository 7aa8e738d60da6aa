import { type ComponentProps, lazy, Suspense } from "react";
import { openDialog } from "../ui/Dialogs";

// Forms weigh as much as the rest of the first page, so they are fetched when asked for.
const StartContainer = lazy(async () => ({ default: (await import("../containers/StartContainer")).StartContainer }));
const SubmitTask = lazy(async () => ({ default: (await import("../tasks/SubmitTask")).SubmitTask }));
const AddServer = lazy(async () => ({ default: (await import("../servers/AddServer")).AddServer }));
const ClearImages = lazy(async () => ({ default: (await import("../servers/ClearImages")).ClearImages }));

export const openStart = (preset: ComponentProps<typeof StartContainer> = {}) =>
  openDialog(
    <Suspense>
      <StartContainer {...preset} />
    </Suspense>,
  );

export const openSubmit = () =>
  openDialog(
    <Suspense>
      <SubmitTask sort="tasks" />
    </Suspense>,
  );

export const openClearImages = (server: ComponentProps<typeof ClearImages>["server"]) =>
  openDialog(
    <Suspense>
      <ClearImages server={server} />
    </Suspense>,
  );

export const openAddServer = () =>
  openDialog(
    <Suspense>
      <AddServer />
    </Suspense>,
  );
