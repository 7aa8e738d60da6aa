import { ArrowDownOutlined, ArrowUpOutlined } from "@ant-design/icons";
import { useWindowVirtualizer } from "@tanstack/react-virtual";
import { t } from "i18next";
import {
  type ComponentType,
  type CSSProperties,
  type ReactNode,
  useCallback,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { locale } from "../i18n/language";
import { useUrlState } from "./useUrlState";
import "./table.css";

export type Column<Row> = {
  key: string;
  title: string;
  cell: (row: Row) => ReactNode;
  /** In pixels or percent. Columns without one share what is left. */
  width?: number | string;
  end?: boolean;
  /** How the cell stands in a narrow screen's card: across it, across it with no label, or beside its title. */
  card?: "wide" | "bare" | "corner";
  sortBy?: (row: Row) => string | number | null;
};

export type LineProps<Row> = { row: Row; columns: Column<Row>[]; below?: ReactNode; className?: string };

/** One row, and what is shown beneath it. */
export function Line<Row>({ row, columns, below, className = "" }: LineProps<Row>) {
  return (
    <>
      <tr className={`line ${className}`}>
        {columns.map(({ key, title, cell, end, card }) => (
          <td
            key={key}
            className={`${end ? "end" : ""} ${card === "bare" ? "wide" : (card ?? "")}`}
            data-label={card === "bare" || card === "corner" ? undefined : title}
          >
            {cell(row)}
          </td>
        ))}
      </tr>
      {below && (
        <tr className={`below ${className}`}>
          <td colSpan={columns.length}>{below}</td>
        </tr>
      )}
    </>
  );
}

const NEAR_ROWS = 12;
const collator = new Intl.Collator(locale, { numeric: true });

const trackOf = ({ width = "minmax(0, 1fr)" }: { width?: number | string }) =>
  typeof width === "number" ? `${width}px` : width;

function sorted<Row>(rows: Row[], sortBy: Column<Row>["sortBy"], sign: number) {
  if (!sortBy) return rows;
  return rows.toSorted((first, second) => {
    const [a, b] = [sortBy(first), sortBy(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "number" ? a - Number(b) : collator.compare(a, String(b)));
  });
}

type Props<Row> = {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  rowKey: (row: Row) => string | number;
  /** A column's key, with `-` before it for descending order. */
  defaultSort?: string;
  /** Wraps `Line`, for a row that needs hooks or something beneath it. */
  line?: ComponentType<LineProps<Row>>;
  estimatedRowPx?: number;
  /** For thousands of dense rows: each is laid out and painted apart from the others. */
  rowsApart?: boolean;
  /** Told of the rows that are drawn or soon will be, once in several rows of scrolling. */
  onNear?: (rows: Row[]) => void;
};

/** A page's table. It scrolls with the window, draws only the rows in sight and keeps its sorting in the URL. */
export function Table<Row>(props: Props<Row>) {
  const { label, columns, rowKey, defaultSort, line: RowLine = Line, estimatedRowPx = 40, onNear } = props;
  const [sort, setSort] = useUrlState("sort", defaultSort);
  const descending = sort.startsWith("-");
  const sortColumn = columns.find(({ key }) => key === sort.replace(/^-/, ""));
  const sortBy = sortColumn?.sortBy;
  const rows = useMemo(() => sorted(props.rows, sortBy, descending ? -1 : 1), [props.rows, sortBy, descending]);

  const panel = useRef<HTMLDivElement>(null);
  const [topPx, setTopPx] = useState(0);
  const virtualizer = useWindowVirtualizer({
    count: rows.length,
    estimateSize: () => estimatedRowPx,
    getItemKey: useCallback((index: number) => rowKey(rows[index] as Row), [rows, rowKey]),
    overscan: Math.ceil(360 / estimatedRowPx),
    scrollMargin: topPx,
    useFlushSync: false,
  });
  useLayoutEffect(() => {
    // Asking lays the page out, which each row that scrolls in would pay for once more.
    if (!virtualizer.isScrolling) setTopPx(panel.current?.offsetTop ?? 0);
  });
  const drawn = virtualizer.getVirtualItems();
  const nearFrom = Math.max(0, Math.floor((drawn[0]?.index ?? 0) / NEAR_ROWS) - 1) * NEAR_ROWS;
  const nearTo = Math.ceil(((drawn.at(-1)?.index ?? -NEAR_ROWS) + NEAR_ROWS) / NEAR_ROWS) * NEAR_ROWS;
  useEffect(() => onNear?.(rows.slice(nearFrom, nearTo)), [onNear, rows, nearFrom, nearTo]);
  const paddingTop = (drawn[0]?.start ?? topPx) - topPx;
  const paddingBottom = virtualizer.getTotalSize() - ((drawn.at(-1)?.end ?? topPx) - topPx);

  return (
    <div ref={panel} className="panel" style={{ paddingBottom, overflowAnchor: "none" }}>
      <table
        className={`table ${props.rowsApart ? "rows-apart" : ""}`}
        style={{ "--columns": columns.map(trackOf).join(" ") } as CSSProperties}
        aria-label={label}
      >
        <thead>
          <tr>
            {columns.map((column) => {
              const active = column === sortColumn;
              return (
                <th
                  key={column.key}
                  className={column.end ? "end" : undefined}
                  style={props.rowsApart ? undefined : { width: column.width }}
                  aria-sort={active ? (descending ? "descending" : "ascending") : undefined}
                >
                  {column.sortBy ? (
                    <button
                      type="button"
                      className="sort"
                      onClick={() => setSort(active && !descending ? `-${column.key}` : column.key)}
                    >
                      {column.title}
                      {active && (descending ? <ArrowDownOutlined aria-hidden /> : <ArrowUpOutlined aria-hidden />)}
                    </button>
                  ) : (
                    column.title || <span className="unseen">{t("ui.actions")}</span>
                  )}
                </th>
              );
            })}
          </tr>
        </thead>
        {paddingTop > 0 && (
          <tbody aria-hidden>
            <tr>
              <td colSpan={columns.length} style={{ height: paddingTop, padding: 0 }} />
            </tr>
          </tbody>
        )}
        {drawn.map(({ key, index }) => (
          <tbody key={key} data-index={index} ref={virtualizer.measureElement}>
            <RowLine row={rows[index] as Row} columns={columns} />
          </tbody>
        ))}
      </table>
    </div>
  );
}

export const byId = ({ id }: { id: string | number }) => id;
