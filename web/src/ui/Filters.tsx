import { SearchOutlined } from "@ant-design/icons";
import { Button, Select } from "antd";
import { useTranslation } from "react-i18next";
import { Notice } from "./Notice";
import { SearchInput } from "./SearchInput";
import { useUrlState } from "./useUrlState";

/** The search text and the one choice that narrow a list. Both live in the URL. */
export function useFilters(choiceName: string) {
  const [search, setSearch] = useUrlState("q");
  const [choice, setChoice] = useUrlState(choiceName);
  const words = search.toLowerCase().split(/\s+/);
  return {
    search,
    setSearch,
    choice,
    setChoice,
    finds(...texts: (string | null | undefined)[]) {
      const text = texts.join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    },
  };
}

type State = ReturnType<typeof useFilters>;

type Props = {
  filters: State;
  searchLabel: string;
  choiceLabel: string;
  /** The one with the value "" lets everything through. */
  choices: { value: string; label: string }[];
};

export function Filters({ filters, searchLabel, choiceLabel, choices }: Props) {
  return (
    <>
      <SearchInput label={searchLabel} value={filters.search} onChange={filters.setSearch} />
      <Select
        className="filter"
        aria-label={choiceLabel}
        options={choices}
        value={filters.choice}
        onChange={filters.setChoice}
      />
    </>
  );
}

export function NoMatch({ filters, onClear }: { filters?: State; onClear?: () => void }) {
  const { t } = useTranslation();
  function clear() {
    filters?.setSearch("");
    filters?.setChoice("");
    onClear?.();
  }
  return (
    <Notice icon={SearchOutlined} tone="quiet" title={t("ui.noMatch")} text={t("ui.noMatchText")}>
      <Button onClick={clear}>{t("ui.clearFilter")}</Button>
    </Notice>
  );
}
