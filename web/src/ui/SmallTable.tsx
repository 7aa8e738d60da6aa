import { memo } from "react";
import type { Column, LineProps } from "./Table";
import "./table.css";

type Props<Row> = {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  rowKey: (row: Row) => string | number;
};

function SmallLine<Row>({ row, columns }: LineProps<Row>) {
  return (
    <tr>
      {columns.map(({ key, cell, end }) => (
        <td key={key} className={end ? "end" : undefined}>
          {cell(row)}
        </td>
      ))}
    </tr>
  );
}

const KeptLine = memo(SmallLine) as typeof SmallLine;

/** A few dense rows inside another row or a dialog. */
export function SmallTable<Row>({ label, rows, columns, rowKey }: Props<Row>) {
  return (
    <table className="small-table" aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ key, title, width, end }) => (
            <th key={key} className={end ? "end" : undefined} style={{ width }}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <KeptLine key={rowKey(row)} row={row} columns={columns} />
        ))}
      </tbody>
    </table>
  );
}
