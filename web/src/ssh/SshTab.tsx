import { useQuery } from "@tanstack/react-query";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import type { Container } from "../containers/queries";
import { CopyLine } from "../ui/CopyLine";
import { openDialog } from "../ui/Dialogs";
import { Loaded } from "../ui/Loaded";
import { addressQuery, keysQuery } from "./queries";
import { SshKeys } from "./SshKeys";
import "./ssh.css";

export default function SshTab({ container: { id } }: { container: Container }) {
  const { t } = useTranslation();
  const keys = useQuery(keysQuery).data;
  return (
    <Loaded query={useQuery(addressQuery)}>
      {({ host, port, host_key_fingerprint, logins }) => {
        const login = logins[id] ?? id;
        const setUp = `pipx install ./gpuyard-*.whl\ngpuyard login ${location.origin}\ngpuyard ssh-config`;
        const byAlias = `ssh ${login}.yard`;
        const byAddress = `ssh -p ${port} ${login}@${host}`;
        return (
          <div className="ssh-ways">
            <section className="panel stack">
              <h2>{t("ssh.withCommand")}</h2>
              <div className="inline">
                <span>{t("ssh.setUp")}</span>
                <Button size="small" href="/install.whl">
                  {t("ssh.download")}
                </Button>
              </div>
              <CopyLine small text={setUp} />
              <p>{t("ssh.connect")}</p>
              <CopyLine small text={byAlias} />
            </section>
            <section className="panel stack">
              <h2>{t("ssh.direct")}</h2>
              <div className="inline">
                <span>
                  {t("ssh.directText")} {keys && t("ssh.keyCount", { count: keys.length })}
                </span>
                <Button size="small" onClick={() => openDialog(<SshKeys />)}>
                  {t("ssh.keys")}
                </Button>
              </div>
              <CopyLine small text={byAddress} />
              <p className="quiet">{t("ssh.hostKey", { fingerprint: host_key_fingerprint })}</p>
            </section>
          </div>
        );
      }}
    </Loaded>
  );
}
