import { keepPreviousData, queryOptions } from "@tanstack/react-query";
import { refresh } from "../api/cache";
import { api, body, everyItem, type Schemas } from "../api/client";

export type Booking = Schemas["Booking"];
export type NewBooking = Schemas["NewBooking"];
export type Occurrence = Schemas["Occurrence"];
export type Preview = Schemas["BookingPreview"];

const at = (id: string) => ({ params: { path: { id } } });

function changed<Answer>(answer: Answer) {
  refresh("bookings");
  return answer;
}

export const calendarQuery = (since: Date, until: Date) =>
  queryOptions({
    queryKey: ["bookings", "calendar", since, until],
    queryFn: () =>
      everyItem((page) =>
        api.GET("/api/v1/calendar", {
          params: { query: { ...page, since: since.toISOString(), until: until.toISOString() } },
        }),
      ),
    placeholderData: keepPreviousData,
  });

export const previewQuery = (draft: string) =>
  queryOptions({
    queryKey: ["bookings", "preview", draft],
    queryFn: () => body(api.POST("/api/v1/bookings/preview", { body: JSON.parse(draft) })),
    enabled: draft !== "",
    placeholderData: keepPreviousData,
    gcTime: 0,
  });

export const feedQuery = queryOptions({
  queryKey: ["bookings", "feed"],
  queryFn: () => body(api.GET("/api/v1/me/calendar-feed")),
});

export const getBooking = (id: string) => body(api.GET("/api/v1/bookings/{id}", at(id)));

export const book = (booking: NewBooking) => body(api.POST("/api/v1/bookings", { body: booking })).then(changed);

export const changeBooking = (id: string, change: Schemas["BookingChange"]) =>
  body(api.PATCH("/api/v1/bookings/{id}", { ...at(id), body: change })).then(changed);

export const cancelBooking = (id: string) => api.DELETE("/api/v1/bookings/{id}", at(id)).then(changed);

export const setSkipped = ({ booking_id: id, day }: Occurrence, skipped: boolean) =>
  api
    .PATCH("/api/v1/bookings/{id}/occurrences/{day}", { params: { path: { id, day } }, body: { skipped } })
    .then(changed);

export const renewFeed = () => body(api.PUT("/api/v1/me/calendar-feed")).then(changed);

export const endFeed = () => api.DELETE("/api/v1/me/calendar-feed").then(changed);
