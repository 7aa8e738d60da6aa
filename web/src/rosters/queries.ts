import { api, body, type Schemas } from "../api/client";
import type { operations } from "../api/schema";
import { withFile } from "../api/upload";

export type Imported = Schemas["RosterImported"];
export type Meaning = Schemas["RosterColumn"]["meaning"];
export type Choices = NonNullable<operations["import_roster"]["parameters"]["query"]>;

export const newAccounts = ({ users }: Imported) =>
  users.flatMap(({ outcome, user_id }) => (outcome === "created" && user_id) || []);

export const sendRoster = async (file: Blob, query: Choices) =>
  body(api.POST("/api/v1/users/import", { params: { query }, ...withFile(file) }));
