import { CheckCircleOutlined, WarningFilled } from "@ant-design/icons";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import type { ReactNode } from "react";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { Confirm } from "../ui/Confirm";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { Status } from "../ui/Status";
import { BmcDialog } from "./BmcDialog";
import { Operations } from "./Operations";
import { PowerState } from "./PowerMark";
import { removeBmc, removeWake, type Server, type Setup, setupQuery, testBmc } from "./queries";
import { WakeDialog } from "./WakeDialog";
import "./power.css";

type Props = { server: Server; setup: Setup };

function Method({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <section className="power-method" aria-label={title}>
      <h2>{title}</h2>
      <div className="power-method-text">{children}</div>
      <div className="inline">{actions}</div>
    </section>
  );
}

function Buttons(props: { kind: "bmc" | "wake"; server: Server; isSet: boolean; dialog: ReactNode }) {
  const { kind, server, isSet, dialog } = props;
  const { t } = useTranslation();
  const confirm = (
    <Confirm
      title={t(`power.remove.${kind}`, { name: server.name })}
      verb={t("power.remove.verb")}
      action={() => (kind === "bmc" ? removeBmc : removeWake)(server.id)}
    >
      {t(`power.remove.${kind}Text`)}
    </Confirm>
  );
  return (
    <>
      <Button size="small" onClick={() => openDialog(dialog)}>
        {isSet ? t("power.change") : t("power.setUp")}
      </Button>
      {isSet && (
        <Button size="small" onClick={() => openDialog(confirm)}>
          {t("power.remove.verb")}
        </Button>
      )}
    </>
  );
}

function Bmc({ server, setup: { bmc } }: Props) {
  const { t } = useTranslation();
  const test = useMutation({ mutationFn: () => testBmc(server.id) });
  const { state, bmc_problem } = server.power;
  const problem = test.error?.message ?? translated(bmc_problem);
  // A test's answer names the state, so it is shown only while that still holds.
  const passed = !problem && test.data?.ok && test.data.state === state && translated(test.data.detail);
  return (
    <Method
      title={t("power.bmc.name")}
      actions={
        <>
          {bmc && (
            <Button size="small" loading={test.isPending} onClick={() => test.mutate()}>
              {t("power.bmc.test")}
            </Button>
          )}
          <Buttons
            kind="bmc"
            server={server}
            isSet={bmc !== null}
            dialog={<BmcDialog server={server} stored={bmc} />}
          />
        </>
      }
    >
      {bmc ? (
        <>
          <p>
            {t("power.bmc.summary", { ...bmc, protocol: t(`power.method.${bmc.protocol}`) })}
            {bmc.system && <span className="quiet"> {t("power.bmc.chosenSystem", { system: bmc.system })}</span>}
          </p>
          <p role="status">
            {problem ? (
              <Status tone="warning" icon={WarningFilled}>
                {problem}
              </Status>
            ) : passed ? (
              <Status tone="good" icon={CheckCircleOutlined}>
                {passed}
              </Status>
            ) : state ? (
              <PowerState state={state} />
            ) : (
              <span className="quiet">{t("power.bmc.asking")}</span>
            )}
          </p>
        </>
      ) : (
        <p className="quiet">{t("power.bmc.unset")}</p>
      )}
    </Method>
  );
}

function Methods({ server, setup }: Props) {
  const { t } = useTranslation();
  const { wake_on_lan: wake, agent_allows_power: allowed } = setup;
  return (
    <div className="panel rows">
      <Bmc server={server} setup={setup} />
      <Method
        title={t("power.method.wake-on-lan")}
        actions={
          <Buttons
            kind="wake"
            server={server}
            isSet={wake !== null}
            dialog={<WakeDialog server={server} setup={setup} />}
          />
        }
      >
        {wake ? <p>{t("power.wake.summary", wake)}</p> : <p className="quiet">{t("power.wake.unset")}</p>}
      </Method>
      <Method title={t("power.method.agent")}>
        <p className={allowed ? undefined : "quiet"}>
          {t(`power.agent.${allowed === null ? "unknown" : allowed ? "allowed" : "refused"}`)}
        </p>
      </Method>
    </div>
  );
}

/** How a server is switched, and its recent operations. */
export function PowerSetup({ server }: { server: Server }) {
  const { t } = useTranslation();
  return (
    <section className="stack" aria-label={t("power.title")}>
      <Loaded query={useQuery(setupQuery(server.id))}>{(setup) => <Methods server={server} setup={setup} />}</Loaded>
      <Operations serverId={server.id} />
    </section>
  );
}
