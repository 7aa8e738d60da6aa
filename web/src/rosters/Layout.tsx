import { Button, Select } from "antd";
import { useId, useState } from "react";
import { useTranslation } from "react-i18next";
import { Clip } from "../ui/Clip";
import { NumberInput } from "../ui/NumberInput";
import { SmallTable } from "../ui/SmallTable";
import words from "./en.json";
import type { Choices, Imported, Meaning } from "./queries";

const MEANINGS = Object.keys(words.meaning) as Meaning[];
const ENCODINGS = Object.keys(words.encodings) as NonNullable<Imported["encoding"]>[];
const COLUMNS_AT_FIRST = 6;

type Props = { name: string; preview: Imported; onChoose: (choices: Choices) => void };

/** How the file was understood, with the means to overrule it. */
export function Layout({ name, preview, onChoose }: Props) {
  const { t } = useTranslation();
  const id = useId();
  const [showsAll, setShowsAll] = useState(false);
  const columns = preview.columns.map((column, place) => ({ ...column, place }));
  const shown = columns.filter(({ place, meaning }) => showsAll || place < COLUMNS_AT_FIRST || meaning !== "ignore");
  const headingOf = ({ heading, place }: (typeof columns)[number]) =>
    heading ?? t("rosters.unnamed", { number: place + 1 });
  function choose(at: number, chosen: Meaning) {
    const meanings = columns.map(({ place, meaning }) =>
      place === at ? chosen : meaning === chosen ? "ignore" : meaning,
    );
    onChoose({ columns: meanings.slice(0, meanings.findLastIndex((each) => each !== "ignore") + 1 || 1) });
  }
  return (
    <>
      <div className="inline roster-choices">
        <Clip className="row-name" text={name} />
        <label className="push" htmlFor={`${id}-header`}>
          {t("rosters.headerRow")}
          <NumberInput
            id={`${id}-header`}
            size="small"
            min={0}
            precision={0}
            placeholder={t("rosters.noHeader")}
            value={preview.header_row || null}
            onChange={(row) => onChoose({ header_row: row ?? 0, columns: undefined })}
          />
        </label>
        {preview.sheets.length > 1 && (
          <label htmlFor={`${id}-sheet`}>
            {t("rosters.sheet")}
            <Select
              id={`${id}-sheet`}
              size="small"
              value={preview.sheet}
              options={preview.sheets.map((value) => ({ value }))}
              onChange={(sheet) => onChoose({ sheet, columns: undefined, header_row: undefined })}
            />
          </label>
        )}
        {preview.encoding && (
          <label htmlFor={`${id}-encoding`}>
            {t("rosters.encoding")}
            <Select
              id={`${id}-encoding`}
              size="small"
              status={preview.encoding_guessed ? "warning" : undefined}
              value={preview.encoding}
              options={ENCODINGS.map((value) => ({ value, label: t(`rosters.encodings.${value}`) }))}
              onChange={(encoding) => onChoose({ encoding })}
            />
          </label>
        )}
      </div>
      <div className="roster-columns">
        <SmallTable
          label={t("rosters.columns")}
          rows={shown}
          rowKey={({ place }) => place}
          columns={[
            { key: "heading", title: t("rosters.column"), width: "24%", cell: (row) => <Clip text={headingOf(row)} /> },
            {
              key: "meaning",
              title: t("rosters.readAs"),
              width: 160,
              cell: (row) => (
                <Select
                  size="small"
                  aria-label={t("rosters.meaningOf", { heading: headingOf(row) })}
                  variant={row.meaning === "ignore" ? "filled" : "outlined"}
                  value={row.meaning}
                  options={MEANINGS.map((value) => ({ value, label: t(`rosters.meaning.${value}`) }))}
                  onChange={(meaning) => choose(row.place, meaning)}
                />
              ),
            },
            {
              key: "examples",
              title: t("rosters.examples"),
              cell: ({ examples }) => <Clip className="quiet" text={examples.join(" · ")} />,
            },
          ]}
        />
        {shown.length < columns.length && (
          <Button type="link" size="small" onClick={() => setShowsAll(true)}>
            {t("rosters.allColumns", { total: columns.length })}
          </Button>
        )}
      </div>
    </>
  );
}
