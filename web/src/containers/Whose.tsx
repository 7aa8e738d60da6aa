import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";

/** Begins a confirmation about someone else's work. */
export function Whose({ owner }: { owner: string }) {
  const { t } = useTranslation();
  return owner !== useSession().user.username && <b>{t("containers.othersOwn", { owner })} </b>;
}
