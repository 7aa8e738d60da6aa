import { token } from "../api/token";
import { createStore } from "../ui/store";

/** For the sign-in page, which replaces whatever would have said it. */
export const signedOutWhy = createStore<Error | null>(null);

token.subscribe(() => token.get() && signedOutWhy.set(null));
