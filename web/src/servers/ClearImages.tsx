import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert, Button } from "antd";
import { t } from "i18next";
import { refresh } from "../api/cache";
import { formatBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { isId, shortId } from "../images/marks";
import { useSession } from "../session/useSession";
import { Action, type ActionProps } from "../ui/Action";
import { closeDialog, Dialog, DialogButtons, openDialog } from "../ui/Dialogs";
import { SCROLLS } from "../ui/keyboard";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import { prune, type Server } from "./queries";

type Outcome = Awaited<ReturnType<typeof prune>>;

function Lists({ outcome: { removed, spared } }: { outcome: Outcome }) {
  return (
    <>
      {removed.length > 0 && (
        <ul className="panel image-list" {...SCROLLS}>
          {[...removed].sort().map((name) => (
            <li key={name}>
              <code>{isId(name) ? shortId(name) : name}</code>
            </li>
          ))}
        </ul>
      )}
      {spared.length > 0 && (
        <>
          <h2>{t("servers.clear.spared")}</h2>
          <ul className="panel image-list" {...SCROLLS}>
            {spared.map(({ name, reason }) => (
              <li key={name}>
                <code>{isId(name) ? shortId(name) : name}</code>
                <span className="quiet">{translated(reason)}</span>
              </li>
            ))}
          </ul>
        </>
      )}
    </>
  );
}

export function ClearImages({ server }: { server: Pick<Server, "id" | "name"> }) {
  // What is confirmed must be what was read, so the preview is neither cached nor refreshed.
  const preview = useQuery({
    queryKey: ["prune", server.id],
    queryFn: () => prune(server.id, { dry_run: true }),
    staleTime: "static",
    gcTime: 0,
  });
  const clear = useMutation({
    mutationFn: () => prune(server.id, { dry_run: false, only: preview.data?.removed ?? [] }),
    onSettled: () => void refresh("images"),
  });
  const amount = (outcome: Outcome) => ({ count: outcome.removed.length, size: formatBytes(outcome.reclaimed_bytes) });
  const finished = clear.isSuccess || preview.data?.removed.length === 0;
  return (
    <Dialog title={t(finished ? "servers.clear.titleDone" : "servers.clear.title", { name: server.name })} width={600}>
      {clear.data ? (
        <>
          <Alert type="success" showIcon title={t("servers.clear.done", amount(clear.data))} />
          <Lists outcome={clear.data} />
        </>
      ) : (
        <Loaded query={preview}>
          {(outcome) => (
            <>
              <p>{finished ? t("servers.clear.nothing") : t("servers.clear.cost", amount(outcome))}</p>
              <Lists outcome={outcome} />
            </>
          )}
        </Loaded>
      )}
      <Refusal error={clear.error} />
      <DialogButtons>
        <Button data-autofocus onClick={closeDialog}>
          {finished ? t("ui.close") : t("ui.cancel")}
        </Button>
        {preview.data && !finished && (
          <Button type="primary" danger loading={clear.isPending} onClick={() => clear.mutate()}>
            {t("servers.clear.verb", amount(preview.data))}
          </Button>
        )}
      </DialogButtons>
    </Dialog>
  );
}

export function ClearImagesAction({ server, ...look }: ActionProps & { server: Server }) {
  return (
    useSession().can("image.clear") && (
      <Action
        {...look}
        blockedBy={server.status === "offline" && t("servers.clear.blocked")}
        onClick={() => openDialog(<ClearImages server={server} />)}
      >
        {t("servers.clear.open")}
      </Action>
    )
  );
}
