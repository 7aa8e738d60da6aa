import { useQuery } from "@tanstack/react-query";
import { AutoComplete, Input } from "antd";
import { useTranslation } from "react-i18next";
import { ownImagesQuery } from "../builds/queries";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { catalogueQuery, fleetImagesQuery } from "./queries";
import "./images.css";

/** A `Form.Item` gives the first three. */
type Props = { id?: string; value?: string; onChange?: (value: string) => void; autoFocus?: boolean; toPull?: boolean };

/** Any name can be typed. It suggests own images, the allowed ones that servers hold, and then the catalogue's. */
export function ImageSelect({ autoFocus, toPull, ...field }: Props) {
  const { t } = useTranslation();
  const { username } = useSession().user;
  const ownImages = useQuery(ownImagesQuery).data ?? [];
  // An admin's list also holds everyone's private images.
  const own = ownImages.filter((image) => image.usable && (image.owner === username || image.visibility !== "private"));
  const held = (useQuery(fleetImagesQuery()).data ?? []).filter(({ server_count }) => server_count > 0);
  const heldNames = new Set(held.map(({ name }) => name));
  const listed = (useQuery(catalogueQuery).data ?? []).filter(({ name }) => !heldNames.has(name));
  const words = (field.value ?? "").toLowerCase().split(/\s+/);
  const options = [
    ...(toPull ? [] : own).map(({ name, owner }) => ({
      name,
      allowed: true,
      note: owner === username ? t("builds.yours") : t("builds.sharedBy", { owner }),
    })),
    ...held
      .toSorted((a, b) => b.users.length - a.users.length || b.server_count - a.server_count)
      .map((image) => ({ ...image, note: t("images.onServers", { count: image.server_count }) })),
    ...listed.map((image) => ({ ...image, note: translated(image.purpose) })),
  ]
    .filter(({ name, allowed }) => allowed && name !== field.value)
    .filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)))
    .map(({ name, note }) => ({
      value: name,
      label: (
        <span className="image-option">
          <span>{name}</span>
          <span className="quiet clip">{note}</span>
        </span>
      ),
    }));
  return (
    <AutoComplete {...field} options={options}>
      <Input
        data-autofocus={autoFocus || undefined}
        placeholder={t("containers.form.imageExample")}
        spellCheck={false}
        autoCapitalize="none"
      />
    </AutoComplete>
  );
}
