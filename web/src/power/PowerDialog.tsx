import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button, Checkbox, Radio } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { wordsLocale } from "../i18n/language";
import { translated } from "../i18n/sentences";
import { closeDialog, Dialog, DialogButtons } from "../ui/Dialogs";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { type PowerAction, type Preview, previewQuery, type Server, startOperations } from "./queries";

const MOST_NAMED = 5;
const list = new Intl.ListFormat(wordsLocale);

function Plan({ preview, force }: { preview: Preview; force: boolean }) {
  const { t } = useTranslation();
  const { server_name, method, refusal, work, other_containers } = preview;
  return (
    <li>
      <div className="power-line">
        <span className="row-name">{server_name}</span>
        <span className="quiet">{method ? t(`power.through.${method}`) : t("power.dialog.leftOut")}</span>
      </div>
      {refusal && <p className="quiet">{translated(refusal.detail)}</p>}
      {force && method === "agent" && <p className="quiet">{t("power.dialog.cannotForce")}</p>}
      {method && work.length > 0 && (
        <ul className="power-work">
          {work.map(({ name, owner, outside }, index) => (
            <li key={index} className="inline">
              {name}
              {owner && <span className="quiet">{owner}</span>}
              {outside && <span className="badge">{t("power.dialog.outside")}</span>}
            </li>
          ))}
        </ul>
      )}
      {method && other_containers.length > 0 && (
        <p className="quiet">{t("power.dialog.otherContainers", { names: list.format(other_containers) })}</p>
      )}
    </li>
  );
}

function Warning({ about, previews }: { about: "no_way_back" | "runs_the_hub"; previews: Preview[] }) {
  const { t } = useTranslation();
  const all = previews.filter((preview) => preview[about]).map(({ server_name }) => server_name);
  if (all.length === 0) return null;
  const rest = all.length > MOST_NAMED ? [t("power.dialog.more", { count: all.length - MOST_NAMED })] : [];
  const names = list.format([...all.slice(0, MOST_NAMED), ...rest]);
  return <Alert type="warning" showIcon title={t(`power.warning.${about}`, { names })} />;
}

function Choice({ name }: { name: "drain" | "now" | "force" }) {
  const { t } = useTranslation();
  return (
    <span className="power-choice">
      {t(`power.dialog.${name}`)}
      <small>{t(`power.dialog.${name}Text`)}</small>
    </span>
  );
}

export function PowerDialog({ servers, action }: { servers: Server[]; action: PowerAction }) {
  const { t } = useTranslation();
  const [force, setForce] = useState(false);
  const [drain, setDrain] = useState(true);
  const query = useQuery({
    ...previewQuery({ server_ids: servers.map(({ id }) => id), action, force }),
    placeholderData: keepPreviousData,
  });
  const going = query.data?.items.filter(({ method }) => method) ?? [];
  const workCount = going.reduce((sum, { work }) => sum + work.length, 0);
  // Where none was shown, the hub is not told to stop any: it then refuses if some has begun since.
  const timing = workCount === 0 ? {} : drain ? { when_drained: true } : { stop_work: true };
  const start = useMutation({
    mutationFn: () =>
      startOperations({ server_ids: going.map(({ server_id }) => server_id), action, force, ...timing }),
    onSuccess: ({ refused }) => refused.length === 0 && closeDialog(),
  });
  const mayForce = action !== "on" && query.data?.items.some(({ can_force }) => can_force);
  const manner = workCount > 0 && drain ? "drained" : force ? "forced" : "now";
  return (
    <Dialog title={t(`power.ask.${action}`, { count: servers.length, name: servers[0]?.name })} width={520}>
      {start.data ? (
        <>
          {start.data.operations.length > 0 && (
            <p>{t("power.dialog.begun", { count: start.data.operations.length })}</p>
          )}
          {start.data.refused.map(({ server_id, detail }) => (
            <Alert key={server_id} type="error" showIcon title={translated(detail)} />
          ))}
        </>
      ) : (
        <Loaded query={query}>
          {({ items }) => (
            <>
              {action !== "on" && going.length > 0 && <p>{t("power.dialog.cost", { count: workCount })}</p>}
              <ul className="panel rows power-plans" {...SCROLLS}>
                {items.map((preview) => (
                  <Plan key={preview.server_id} preview={preview} force={force} />
                ))}
              </ul>
              <Warning about="no_way_back" previews={going} />
              <Warning about="runs_the_hub" previews={going} />
              {workCount > 0 && (
                <Radio.Group vertical value={drain} onChange={({ target }) => setDrain(target.value)}>
                  <Radio value={true}>
                    <Choice name="drain" />
                  </Radio>
                  <Radio value={false}>
                    <Choice name="now" />
                  </Radio>
                </Radio.Group>
              )}
              {mayForce && (
                <Checkbox checked={force} onChange={({ target }) => setForce(target.checked)}>
                  <Choice name="force" />
                </Checkbox>
              )}
            </>
          )}
        </Loaded>
      )}
      <Refusal error={start.error} />
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {start.data ? t("ui.close") : t("ui.cancel")}
        </Button>
        {going.length > 0 && !start.data && (
          <Button
            type="primary"
            danger={action !== "on"}
            loading={start.isPending || query.isPlaceholderData}
            onClick={() => start.mutate()}
          >
            {t(`power.verb.${manner}`, { action: t(`power.action.${action}`) })}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}
