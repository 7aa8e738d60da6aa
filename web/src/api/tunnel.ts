import { t } from "i18next";
import { translated } from "../i18n/sentences";

export type Note = { type: string; problem?: { code: string; detail: string } };

/** The gateway could not be reached at all. A browser may first need its certificate accepted at `checkUrl`. */
export class GatewayUnreachable extends Error {
  constructor(readonly checkUrl: string) {
    super(t("app.gatewayUnreachable", { host: new URL(checkUrl).host }));
  }
}

/** The socket for a ticket, once its server is ready. Binary frames are data, and text frames are notes as JSON. */
export function openTunnel(ticketUrl: string): Promise<WebSocket> {
  const socket = new WebSocket(ticketUrl.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new GatewayUnreachable(new URL("../healthz", ticketUrl).href));
    socket.onmessage = ({ data }) => {
      const { problem }: Note = JSON.parse(data);
      socket.onmessage = socket.onclose = null;
      if (problem) reject(new Error(translated(problem.detail), { cause: problem.code }));
      else resolve(socket);
    };
  });
}
