import { CalendarOutlined, TeamOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";
import { CLASSES_PATH, classesQuery } from "./queries";

/** For the jump dialog: the calendar, and what this user teaches. */
export function useClassPlaces() {
  const { t } = useTranslation();
  const { data = [] } = useQuery(classesQuery);
  const note = t("app.jump.page");
  const list = { path: CLASSES_PATH, title: t("classes.title"), icon: TeamOutlined, note };
  return [
    { path: "/tasks?tab=calendar", title: t("bookings.title"), icon: CalendarOutlined, note },
    ...(useSession().can("class.manage") ? [list] : []),
    ...data
      .filter(({ you_teach }) => you_teach)
      .map(({ id, name }) => ({ ...list, path: `${CLASSES_PATH}/${id}`, title: name, note: list.title })),
  ];
}
