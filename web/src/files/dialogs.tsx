import { Form, Input } from "antd";
import { useTranslation } from "react-i18next";
import { formatList } from "../i18n/format";
import { Confirm } from "../ui/Confirm";
import { FormDialog } from "../ui/FormDialog";
import { join, type Path, pathOf, textOf } from "./paths";
import type { Place } from "./place";
import { makeFolder, type Row, remove, rename } from "./queries";

const MOST_NAMED = 5;
type Named = { name: string };
export type Here = { place: Place; folder: Path };

function NameField() {
  const { t } = useTranslation();
  const rules = [
    { required: true, whitespace: true },
    { pattern: /^(?!\.\.?$)[^/]*$/, message: t("files.badName") },
  ];
  return (
    <Form.Item name="name" label={t("files.field.name")} rules={rules}>
      <Input data-autofocus autoComplete="off" maxLength={255} />
    </Form.Item>
  );
}

export function NewFolder({ place, folder }: Here) {
  const { t } = useTranslation();
  return (
    <FormDialog<Named>
      title={t("files.newFolder")}
      verb={t("files.create")}
      action={({ name }) => makeFolder(place, join(folder, pathOf(name.trim())))}
    >
      <NameField />
    </FormDialog>
  );
}

export function Rename({ place, folder, row }: Here & { row: Row }) {
  const { t } = useTranslation();
  return (
    <FormDialog<Named>
      title={t("files.renameTitle", { name: row.text })}
      verb={t("files.rename")}
      initialValues={{ name: row.text }}
      action={async ({ name }) => name === row.text || rename(place, row.path, join(folder, pathOf(name.trim())))}
    >
      <NameField />
    </FormDialog>
  );
}

export function Delete({ place, row }: { place: Place; row: Row }) {
  const { t } = useTranslation();
  return (
    <Confirm
      title={t("files.deleteTitle", { name: row.text })}
      verb={t("ui.delete")}
      action={() => remove(place, row.path)}
    >
      {row.link !== null ? t("files.deleteLink") : row.isFolder ? t("files.deleteFolder") : t("files.deleteFile")}
    </Confirm>
  );
}

export function Replace({ names, upload }: { names: Path[]; upload: () => void }) {
  const { t } = useTranslation();
  const named = formatList([...names.slice(0, MOST_NAMED).map(textOf), ...(names.length > MOST_NAMED ? ["…"] : [])]);
  return (
    <Confirm
      title={t("files.replaceTitle", { count: names.length, name: named })}
      verb={t("files.replace")}
      action={async () => upload()}
    >
      {t("files.replaceText", { count: names.length, names: named })}
    </Confirm>
  );
}
