import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { Clip } from "../ui/Clip";
import { None } from "../ui/figures";
import { Loaded } from "../ui/Loaded";
import { type Column, Table } from "../ui/Table";
import { byName, DriverNeeded, StartAndPull } from "./marks";
import { type CatalogueImage, catalogueQuery } from "./queries";

export function CatalogueTab() {
  const { t } = useTranslation();
  const columns: Column<CatalogueImage>[] = [
    {
      key: "image",
      title: t("images.image"),
      width: "30%",
      card: "bare",
      cell: ({ name }) => <Clip className="row-name" text={name} />,
    },
    { key: "purpose", title: t("images.catalogue.purpose"), card: "bare", cell: ({ purpose }) => translated(purpose) },
    { key: "family", title: t("images.catalogue.family"), width: 90, cell: ({ family }) => family },
    {
      key: "needs",
      title: t("images.cuda"),
      width: 260,
      cell: ({ cuda, too_old_count: count }) =>
        count > 0 ? (
          <span className="inline">
            <DriverNeeded cuda={cuda} />
            <span data-tone="warning">{t("images.catalogue.tooNew", { count })}</span>
          </span>
        ) : (
          <DriverNeeded cuda={cuda} />
        ),
    },
    {
      key: "held",
      title: t("images.heldBy"),
      width: 110,
      cell: ({ server_count: count }) => (count > 0 ? t("images.servers", { count }) : <None />),
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 124,
      end: true,
      card: "bare",
      cell: (image) => (
        <div className="actions">
          <StartAndPull {...image} />
        </div>
      ),
    },
  ];
  return (
    <Loaded query={useQuery(catalogueQuery)}>
      {(images) => <Table label={t("images.catalogue.title")} rows={images} rowKey={byName} columns={columns} />}
    </Loaded>
  );
}
