import { useMutation, useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { Age } from "../ui/Age";
import { Refusal } from "../ui/Refusal";
import { Status } from "../ui/Status";
import { OPERATION_LOOK } from "./PowerMark";
import { cancelOperation, type Operation, operationsQuery } from "./queries";

function Row({ operation }: { operation: Operation }) {
  const { t } = useTranslation();
  const { id, action, force, method, state, detail, actor, created_at, ended_at } = operation;
  const cancel = useMutation({ mutationFn: () => cancelOperation(id) });
  const name = t(`power.action.${action}`);
  return (
    <li className="power-method">
      <Status {...OPERATION_LOOK[state]}>{t(`power.operation.${state}`)}</Status>
      <div className="power-method-text">
        <p>
          <span className="row-name">{force && action !== "on" ? t("power.verb.forced", { action: name }) : name}</span>{" "}
          <span className="quiet">
            {t("power.askedBy", { through: t(`power.through.${method}`), actor })} <Age time={created_at} />
          </span>
        </p>
        <p>{translated(detail)}</p>
        <Refusal error={ended_at ? null : cancel.error} />
      </div>
      <div className="inline">
        {!ended_at && (
          <Button size="small" loading={cancel.isPending} onClick={() => cancel.mutate()}>
            {t("ui.cancel")}
          </Button>
        )}
      </div>
    </li>
  );
}

export function Operations({ serverId }: { serverId: string }) {
  const { t } = useTranslation();
  const operations = useQuery(operationsQuery(serverId)).data?.items;
  if (!operations?.length) return null;
  return (
    <>
      <h2>{t("power.recent")}</h2>
      <ul className="panel rows power-operations" aria-label={t("power.recent")}>
        {operations.map((operation) => (
          <Row key={operation.id} operation={operation} />
        ))}
      </ul>
    </>
  );
}
