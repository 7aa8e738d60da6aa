import { type Imported, newAccounts } from "../rosters/queries";
import { CodeSheet, openFirstCodes } from "../session/CodeSheet";
import { closeDialog, openDialog } from "../ui/Dialogs";
import { type Student, studentsOf } from "./queries";

/** Shows the codes of a roster's new accounts, and names whoever else it brought who cannot sign in yet. */
export async function welcome(id: string, imported: Imported, earlier: Student[] = []) {
  const created = newAccounts(imported);
  const known = new Set([...created, ...earlier.map((each) => each.id)]);
  const students = await studentsOf(id).catch(() => []); // the codes matter more than the warning
  const older = students.filter((each) => !each.signs_in_with && !known.has(each.id));
  if (created.length > 0) await openFirstCodes(created, older);
  else if (older.length > 0) openDialog(<CodeSheet userIds={older.map((each) => each.id)} older={older} />);
  else closeDialog();
}
