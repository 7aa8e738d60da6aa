import { useQuery } from "@tanstack/react-query";
import { t } from "i18next";
import { formatBytes } from "../i18n/format";
import { translated } from "../i18n/sentences";
import { Figure, None } from "../ui/figures";
import { SmallTable } from "../ui/SmallTable";
import { imagesQuery, type Server } from "./queries";

export function ImageRows({ server }: { server: Server }) {
  const { data: images, error } = useQuery(imagesQuery(server.id));
  if (!images) {
    const saidAbove = server.problems.some(({ detail }) => translated(detail) === error?.message);
    return !saidAbove && <p className="quiet">{error?.message ?? t("servers.image.loading")}</p>;
  }
  if (images.length === 0) return <p className="quiet">{t("servers.image.none")}</p>;
  return (
    <div className="image-rows">
      <SmallTable
        label={t("servers.image.label", { name: server.name })}
        rows={images}
        rowKey={({ id, repository, tag }) => `${id} ${repository}:${tag}`}
        columns={[
          {
            key: "repository",
            title: t("servers.image.repository"),
            cell: ({ repository }) => repository ?? <span className="quiet">{t("servers.image.untagged")}</span>,
          },
          { key: "tag", title: t("servers.image.tag"), cell: ({ tag }) => tag ?? <None /> },
          {
            key: "size",
            title: t("servers.image.size"),
            width: 80,
            end: true,
            cell: (image) => <Figure value={image.size_bytes} format={formatBytes} />,
          },
          {
            key: "use",
            title: t("servers.image.inUse"),
            width: 72,
            end: true,
            cell: (image) => (image.in_use ? t("servers.image.yes") : <None />),
          },
        ]}
      />
    </div>
  );
}
