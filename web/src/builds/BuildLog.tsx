import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { LogView } from "../ui/LogView";
import { Progress } from "../ui/Progress";
import { Refusal } from "../ui/Refusal";
import { BuildState, shortName } from "./marks";
import { buildLogQuery, cancelBuild, type OwnImage } from "./queries";

/** Docker's builder begins each step with a line such as "Step 2/5 : RUN make". */
function Steps({ text }: { text: string }) {
  const { t } = useTranslation();
  const [, step, steps] = [...text.matchAll(/^Step (\d+)\/(\d+) : /gm)].at(-1) ?? [];
  return step && <Progress label={t("builds.step", { step, steps })} done={Number(step) - 1} total={Number(steps)} />;
}

export function BuildLog({ image }: { image: OwnImage }) {
  const { t } = useTranslation();
  const query = useQuery(buildLogQuery(image));
  const cancel = useMutation({ mutationFn: () => cancelBuild(image.id) });
  const working = query.data?.state === "working";
  return (
    <Dialog title={t("builds.logTitle", { name: shortName(image) })} width={820}>
      <Loaded query={query}>
        {({ text, state, reason }) => (
          <>
            <div className="inline">
              <BuildState state={state} origin={image.origin} />
              {working && <span className="quiet">{t("builds.goesOn")}</span>}
              {state === "ready" && <span className="quiet">{t("builds.useName")}</span>}
            </div>
            {state === "ready" && <CopyLine small text={image.name} />}
            {reason && <Alert type="error" showIcon title={translated(reason)} />}
            {working && <Steps text={text} />}
            <LogView text={text} />
          </>
        )}
      </Loaded>
      <Refusal error={cancel.error} />
      <DialogButtons>
        {working && (
          <Button danger loading={cancel.isPending} onClick={() => cancel.mutate()}>
            {t(`builds.cancel.${image.origin}`)}
          </Button>
        )}
        <Button data-autofocus onClick={closeDialog}>
          {t("ui.close")}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}
