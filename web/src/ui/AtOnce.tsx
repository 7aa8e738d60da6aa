import { useMutation } from "@tanstack/react-query";
import { App } from "antd";
import { Action, type ActionProps } from "./Action";

/** A button that acts at once, and says so if it is refused. */
export function AtOnce({ action, ...props }: ActionProps & { action: () => Promise<unknown> }) {
  const { message } = App.useApp();
  const { mutate, isPending } = useMutation({
    mutationFn: action,
    onError: (error) => void message.error(error.message),
  });
  return <Action {...props} loading={isPending} onClick={() => mutate()} />;
}
