import { ExportOutlined, WarningOutlined } from "@ant-design/icons";
import { useMutation } from "@tanstack/react-query";
import { Button } from "antd";
import { t } from "i18next";
import { useEffect } from "react";
import { useTranslation } from "react-i18next";
import { Link, useParams } from "react-router";
import { Notice } from "../ui/Notice";
import { askForTicket } from "./queries";

const MOST_TRIES = 4;
const TRIES_WITHIN_MS = 10_000;

/** A browser that keeps no cookie would otherwise go back and forth between the gateway and this page for ever. */
function countTry() {
  const earlier: number[] = JSON.parse(sessionStorage.getItem("gpuyard.opened") ?? "[]");
  const recent = earlier.filter((time) => Date.now() - time < TRIES_WITHIN_MS);
  if (recent.length >= MOST_TRIES) throw new Error(t("ports.noCookies"));
  sessionStorage.setItem("gpuyard.opened", JSON.stringify([...recent, Date.now()]));
}

/** Where links to a container's page lead, and where the gateway sends whoever comes without its cookie. */
export default function OpenPage() {
  const { t } = useTranslation();
  const { id = "", port } = useParams();
  const { mutate, error } = useMutation({
    mutationFn: async () => {
      countTry();
      // From the address bar, since the router decodes it.
      const path = location.pathname.split("/").slice(4).join("/") + location.search;
      const { url } = await askForTicket(id, Number(port), path);
      location.replace(url + location.hash);
    },
  });
  useEffect(() => mutate(), [mutate]);
  if (!error) return <Notice alone icon={ExportOutlined} title={t("ports.opening")} text={t("ports.openingText")} />;
  return (
    <Notice alone icon={WarningOutlined} tone="bad" title={t("ports.cannotOpen")} text={error.message}>
      <Button onClick={() => mutate()}>{t("ui.retry")}</Button>
      <Link to="/containers">{t("ports.toContainers")}</Link>
    </Notice>
  );
}
