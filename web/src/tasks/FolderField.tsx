import { CloseOutlined, FolderOpenOutlined } from "@ant-design/icons";
import { useMutation } from "@tanstack/react-query";
import { Button, Form } from "antd";
import { useEffect, useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { PickButton } from "../files/PickButton";
import type { Picked } from "../files/picking";
import { formatFileBytes } from "../i18n/format";
import { Clip } from "../ui/Clip";
import { Progress } from "../ui/Progress";

/** The folder that was chosen. `send` gives its `code_id`, and gives up once the form has been closed. */
export function useFolder() {
  const choice = useMutation({ mutationFn: async (picked: Picked) => (await import("./folder")).folderOf(picked) });
  const [sentPart, setSentPart] = useState<number>();
  const sending = useRef<AbortController>(undefined);
  useEffect(() => () => sending.current?.abort(), []);

  async function send() {
    if (choice.isIdle) return undefined;
    sending.current = new AbortController();
    const { signal } = sending.current;
    try {
      setSentPart(0);
      const folder = choice.data ?? (await choice.mutateAsync(choice.variables));
      return await (await import("./sending")).sendFolder(folder, setSentPart, signal);
    } finally {
      setSentPart(undefined);
    }
  }

  return { choice, sentPart, send };
}

export function FolderField({ choice, sentPart }: ReturnType<typeof useFolder>) {
  const { t } = useTranslation();
  const { data: folder, error } = choice;
  return (
    <Form.Item
      label={t("tasks.field.folder")}
      extra={t("tasks.folder.hint")}
      help={error?.message}
      validateStatus={error ? "error" : undefined}
    >
      {sentPart === undefined ? (
        <div className="task-folder">
          <PickButton
            folder
            icon={<FolderOpenOutlined aria-hidden />}
            loading={choice.isPending}
            onPicked={choice.mutate}
          >
            {t("tasks.folder.choose")}
          </PickButton>
          {folder && (
            <Clip
              text={t("tasks.folder.chosen", {
                name: folder.name,
                count: folder.files.length,
                size: formatFileBytes(folder.bytes),
              })}
            />
          )}
          {!choice.isIdle && (
            <Button
              type="text"
              icon={<CloseOutlined aria-hidden />}
              aria-label={t("tasks.folder.none")}
              onClick={choice.reset}
            />
          )}
        </div>
      ) : (
        <Progress label={t("tasks.folder.sending")} done={sentPart} total={1} />
      )}
    </Form.Item>
  );
}
