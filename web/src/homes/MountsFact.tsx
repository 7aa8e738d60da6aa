import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { Fact } from "../ui/Facts";

type Mounted = Pick<Container, "mounts" | "home" | "root">;

export function MountsFact({ container: { mounts, home, root } }: { container: Mounted }) {
  const { t } = useTranslation();
  return (
    <Fact label={t("homes.mounts")} wide>
      {mounts.map(({ kind, path, read_only }) => (
        <div key={path}>
          <code>{path}</code>
          {" · "}
          <span className="quiet">
            {kind === "home" ? t("homes.lasting") : read_only ? t("folders.readOnly") : t("folders.writable")}
          </span>
        </div>
      ))}
      {!mounts.some(({ kind }) => kind === "home") && <div>{home ? t("homes.whileRunning") : t("homes.noHome")}</div>}
      {root && <div>{t("homes.runsAsRoot")}</div>}
    </Fact>
  );
}
