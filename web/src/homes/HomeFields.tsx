import { Checkbox, Form } from "antd";
import { useTranslation } from "react-i18next";
import { useSession } from "../session/useSession";

export type HomeChoice = { home?: boolean; root?: boolean };

/** For a form that starts a container. */
export function HomeFields({ wasRoot, placed }: { wasRoot?: boolean; placed?: boolean }) {
  const { t } = useTranslation();
  const { user } = useSession();
  return (
    <>
      <Form.Item name="home" valuePropName="checked" extra={!placed && t("homes.withHomeText")}>
        <Checkbox>{t("homes.withHome")}</Checkbox>
      </Form.Item>
      {(user.may_be_root || wasRoot) && (
        <Form.Item name="root" valuePropName="checked" extra={t("homes.asRootText")}>
          <Checkbox>{t("homes.asRoot")}</Checkbox>
        </Form.Item>
      )}
    </>
  );
}
