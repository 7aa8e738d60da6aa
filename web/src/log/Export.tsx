import { DownloadOutlined } from "@ant-design/icons";
import { useMutation } from "@tanstack/react-query";
import { App } from "antd";
import { useTranslation } from "react-i18next";
import { MenuButton } from "../ui/MenuButton";

type Way = { label: string; save: () => Promise<unknown> };

export function Export({ ways }: { ways: Way[] }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const { mutate, isPending } = useMutation({
    mutationFn: ({ save }: Way) => save(),
    onError: (error) => void message.error(error.message),
  });
  const items = () => ways.map((way) => ({ key: way.label, label: way.label, onClick: () => mutate(way) }));
  return (
    <MenuButton icon={<DownloadOutlined aria-hidden />} loading={isPending} items={items}>
      {t("log.export")}
    </MenuButton>
  );
}
