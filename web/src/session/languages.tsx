import { CheckOutlined, GlobalOutlined } from "@ant-design/icons";
import { Button, Dropdown } from "antd";
import { t } from "i18next";
import { chooseLanguage, EVERY_LANGUAGE, LANGUAGES, language, languageChoice } from "../i18n/language";

export const languageItems = () =>
  [null, ...EVERY_LANGUAGE].map((choice) => ({
    key: choice ?? "browser",
    icon: <CheckOutlined aria-hidden style={{ opacity: Number(choice === languageChoice) }} />,
    label: choice ? <span lang={choice}>{LANGUAGES[choice].name}</span> : t("session.browserLanguage"),
    onClick: () => chooseLanguage(choice),
  }));

export function LanguageButton() {
  return (
    <Dropdown menu={{ items: languageItems() }} trigger={["click"]} placement="bottom" autoFocus>
      <Button type="text" icon={<GlobalOutlined aria-hidden />} aria-haspopup="menu">
        {LANGUAGES[language].name}
      </Button>
    </Dropdown>
  );
}
