import { useTranslation } from "react-i18next";
import { useLocation, useNavigate } from "react-router";
import { Action } from "../ui/Action";
import { useUrlState } from "../ui/useUrlState";

export function Pager({ next }: { next: string | null }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const { search, state } = useLocation();
  const [cursor, setCursor] = useUrlState("cursor");
  function showOlder() {
    const params = new URLSearchParams(search);
    params.set("cursor", next ?? "");
    navigate(`?${params}`, { state: "newer" });
    scrollTo(0, 0);
  }
  // Cursors lead one way only, so the newer page is the one before in the browser's history.
  const showNewer = () => (state === "newer" ? navigate(-1) : setCursor(""));
  if (!cursor && !next) return null;
  return (
    <div className="inline push">
      <Action blockedBy={!cursor && t("tasks.atNewest")} onClick={showNewer}>
        {t("log.newer")}
      </Action>
      <Action blockedBy={!next && t("tasks.atOldest")} onClick={showOlder}>
        {t("log.older")}
      </Action>
    </div>
  );
}
