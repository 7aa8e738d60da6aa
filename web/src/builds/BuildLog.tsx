import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { useTranslation } from "react-i18next";
import { Output } from "../containers/ContainerLog";
import { translated } from "../i18n/sentences";
import { CopyLine } from "../ui/CopyLine";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { BuildState, shortName } from "./marks";
import { buildLogQuery, cancelBuild, type OwnImage } from "./queries";
import "./builds.css";

export function BuildLog({ image }: { image: OwnImage }) {
  const { t } = useTranslation();
  const query = useQuery(buildLogQuery(image));
  const cancel = useMutation({ mutationFn: () => cancelBuild(image.id) });
  const working = query.data?.state === "working";
  return (
    <Dialog title={t("builds.logTitle", { name: shortName(image) })} width={820} className="build-log">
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
            <Output text={text} />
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
          {t("builds.close")}
        </Button>
      </DialogButtons>
    </Dialog>
  );
}
