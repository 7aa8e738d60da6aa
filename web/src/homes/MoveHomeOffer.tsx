import { useMutation, useQuery } from "@tanstack/react-query";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { ApiError } from "../api/client";
import { formatList } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { serversQuery } from "../servers/queries";
import { useSession } from "../session/useSession";
import { Action } from "../ui/Action";
import { Refusal } from "../ui/Refusal";
import { homeQuery, moveHome } from "./queries";

type Props = { code?: string | null; reason?: string | null; owner?: string; onMoving?: () => void };

function Offer({ reason, owner, onMoving }: Props) {
  const { t } = useTranslation();
  const { user } = useSession();
  const home = useQuery(homeQuery(owner ?? user.id)).data;
  const target = useQuery(serversQuery)
    .data?.filter(({ name }) => reason?.includes(`move it to ${name}`))
    .sort((one, other) => other.name.length - one.name.length)[0];
  const move = useMutation({ mutationFn: (id: string) => moveHome(owner ?? user.id, id), onSuccess: onMoving });
  if (!home || !target) return null;
  const names = formatList(home.stopped_containers);
  return (
    <>
      <Alert
        type="info"
        title={
          translated(home.move_refusal) ??
          `${t("homes.moveCost")} ${names && t("homes.stayBehind", { names, server: home.server_name })}`
        }
        action={
          <Action
            blockedBy={translated(home.move_refusal) ?? false}
            loading={move.isPending}
            onClick={() => move.mutate(target.id)}
          >
            {t("homes.offer", { server: target.name })}
          </Action>
        }
      />
      <Refusal error={move.error} />
    </>
  );
}

/** Beneath a refusal or a waiting reason. It shows only where moving the home would help. */
export function MoveHomeOffer(props: Props) {
  return (props.code === "home-server-full" || props.code === "home-elsewhere") && <Offer {...props} />;
}

/** The `remedy` of a form that starts a container. The hub accepts a start that waits for a move. */
export const offerMove = (owner?: string) => (error: Error, submitAgain: () => void) =>
  error instanceof ApiError && (
    <MoveHomeOffer code={error.code} reason={error.detail} owner={owner} onMoving={submitAgain} />
  );
