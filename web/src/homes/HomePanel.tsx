import { useQuery } from "@tanstack/react-query";
import { Alert } from "antd";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { useSession } from "../session/useSession";
import { Age } from "../ui/Age";
import { Fact, Facts } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { MoveProgress, Place, Quota, Size } from "./marks";
import { holdsNothing, homeQuery, isMoving } from "./queries";

/** The signed-in user's home: where it is, and what their files take. */
export function HomePanel() {
  const { t } = useTranslation();
  return (
    <Loaded query={useQuery(homeQuery(useSession().user.id))}>
      {(home) => (
        <>
          {!holdsNothing(home) && (
            <Facts>
              <Fact label={t("homes.where")}>
                <Place home={home} />
              </Fact>
              <Fact label={t("homes.inHome")}>
                <Size bytes={home.home_bytes} />
                {home.measured_at && (
                  <span className="quiet">
                    {" · "}
                    <Age time={home.measured_at} />
                  </span>
                )}
              </Fact>
              <Fact label={t("homes.inContainers")}>
                <Size bytes={home.container_bytes} />
              </Fact>
              {home.quota_bytes !== null && (
                <Fact label={t("homes.quota")}>
                  <Quota home={home} />
                </Fact>
              )}
            </Facts>
          )}
          {home.move && isMoving(home) && <Alert type="info" showIcon title={<MoveProgress move={home.move} />} />}
          {home.problem && <Alert type="warning" showIcon title={translated(home.problem)} />}
        </>
      )}
    </Loaded>
  );
}
