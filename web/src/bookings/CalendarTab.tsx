import { LeftOutlined, PlusOutlined, RightOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Button, Checkbox } from "antd";
import { useTranslation } from "react-i18next";
import { TIME_ZONE } from "../i18n/times";
import { useSession } from "../session/useSession";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { useUrlState } from "../ui/useUrlState";
import { BookingForm } from "./BookingForm";
import { daysAfter, dayText, formatWeek, USUAL_START_HOUR, weekStartOf } from "./days";
import { FeedDialog } from "./FeedDialog";
import { OccurrenceDialog } from "./OccurrenceDialog";
import { calendarQuery } from "./queries";
import { Week } from "./Week";

const book = (start: Date, end?: Date) => openDialog(<BookingForm start={start} end={end} />);

export function BookButton() {
  const { t } = useTranslation();
  if (!useSession().can("booking.create")) return null;
  return (
    <Button
      type="primary"
      icon={<PlusOutlined aria-hidden />}
      onClick={() => book(daysAfter(new Date(), 1, USUAL_START_HOUR))}
    >
      {t("bookings.book")}
    </Button>
  );
}

export function CalendarTab() {
  const { t } = useTranslation();
  const { can } = useSession();
  const [week, setWeek] = useUrlState("week");
  const [whose, setWhose] = useUrlState("whose");
  const asked = new Date(`${week}T00:00`);
  const weekStart = weekStartOf(Number.isNaN(asked.getTime()) ? new Date() : asked);
  const step = (days: number) => () => setWeek(dayText(daysAfter(weekStart, days)));
  const query = useQuery(calendarQuery(weekStart, daysAfter(weekStart, 7)));
  return (
    <>
      <div className="inline">
        <Button aria-label={t("bookings.earlier")} icon={<LeftOutlined aria-hidden />} onClick={step(-7)} />
        <Button onClick={() => setWeek("")}>{t("bookings.thisWeek")}</Button>
        <Button aria-label={t("bookings.later")} icon={<RightOutlined aria-hidden />} onClick={step(7)} />
        <h2>{formatWeek(weekStart)}</h2>
        <span className="quiet">{TIME_ZONE}</span>
        {query.data?.length === 0 && <span className="badge">{t("bookings.noneBooked")}</span>}
        <div className="inline push">
          <Checkbox checked={whose === "mine"} onChange={({ target }) => setWhose(target.checked ? "mine" : "")}>
            {t("bookings.onlyMine")}
          </Checkbox>
          {can("feed.change") && <Button onClick={() => openDialog(<FeedDialog />)}>{t("bookings.feed.open")}</Button>}
        </div>
      </div>
      <Loaded query={query}>
        {(occurrences) => (
          <Week
            weekStart={weekStart}
            occurrences={occurrences.filter(({ yours }) => yours || whose !== "mine")}
            onOpen={(occurrence) => openDialog(<OccurrenceDialog occurrence={occurrence} />)}
            onPick={can("booking.create") ? book : undefined}
          />
        )}
      </Loaded>
    </>
  );
}
