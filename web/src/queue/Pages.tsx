import { Pagination } from "antd";
import { useTranslation } from "react-i18next";
import { useUrlState } from "../ui/useUrlState";

export function usePage(name: string, size: number) {
  const [typed, set] = useUrlState(name, "1");
  const number = Math.max(1, Number.parseInt(typed, 10) || 1);
  return { number, size, offset: (number - 1) * size, go: (to: number) => set(String(to)) };
}

export type PageState = ReturnType<typeof usePage>;

export function Pages({ page, total }: { page: PageState; total: number }) {
  const { t } = useTranslation();
  if (total <= page.size && page.number === 1) return null;
  if (page.offset >= total)
    return (
      <button type="button" className="text-link push" onClick={() => page.go(1)}>
        {t("queue.firstPage")}
      </button>
    );
  return (
    <Pagination
      className="push"
      size="small"
      showLessItems
      showSizeChanger={false}
      showTotal={(total, [from, to]) => <span className="quiet">{t("queue.range", { from, to, total })}</span>}
      current={page.number}
      pageSize={page.size}
      total={total}
      onChange={page.go}
    />
  );
}
