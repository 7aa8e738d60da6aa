import { LoadingOutlined } from "@ant-design/icons";
import { App, ConfigProvider, type ThemeConfig, theme } from "antd";
import { t } from "i18next";
import { type ReactNode, useLayoutEffect } from "react";
import { componentWords } from "../i18n/setup";
import { createMediaStore, createSavedStore } from "./store";

/** null follows the system. public/theme.js reads the same key. */
export const themeChoice = createSavedStore<"light" | "dark">("gpuyard.theme");
const systemIsDark = createMediaStore("(prefers-color-scheme: dark)");

function themeWith(
  algorithm: typeof theme.darkAlgorithm,
  segments: { track: string; chosen: string },
  colours: NonNullable<ThemeConfig["token"]>,
): ThemeConfig {
  const quiet = colours.colorTextSecondary;
  const accent = colours.colorPrimaryText as string;
  // An empty box has only its border to be seen by.
  const box = { colorBorder: colours.colorTextQuaternary };
  return {
    // Given as a token, the colour of links would be dimmed for the dark theme, and so be a second blue.
    algorithm: (seed) => ({ ...algorithm(seed), colorLink: accent }),
    // <html> has this class, so every stylesheet can use the tokens as `var(--ant-…)`.
    cssVar: { key: "gpuyard" },
    hashed: false,
    token: {
      fontFamily: '"Inter Variable", system-ui, sans-serif',
      fontFamilyCode: 'ui-monospace, SFMono-Regular, Menlo, Consolas, "Liberation Mono", monospace',
      fontSize: 13,
      fontSizeLG: 15,
      borderRadius: 6,
      // A menu that is still sliding open moves between a quick press and its release, and the click is lost.
      motion: false,
      // Ant Design's own greys for hints fall short of a 4.5:1 contrast.
      colorTextTertiary: quiet,
      colorTextDescription: quiet,
      colorTextPlaceholder: quiet,
      // Its ring around what has the focus.
      colorPrimaryBorder: accent,
      lineWidthFocus: 2,
      ...colours,
    },
    components: {
      Button: {
        primaryShadow: "none",
        defaultShadow: "none",
        dangerShadow: "none",
        fontWeight: 500,
        // Ant Design lightens a button under the pointer, which takes its words below 4.5:1.
        colorPrimaryHover: "#2853c7",
        colorErrorHover: "#b3202a",
        defaultHoverColor: accent,
        defaultHoverBorderColor: accent,
      },
      Checkbox: box,
      Radio: box,
      Form: { itemMarginBottom: 16, verticalLabelPadding: "0 0 4px", colorError: colours.colorErrorText },
      Tabs: {
        itemSelectedColor: accent,
        itemHoverColor: accent,
        itemActiveColor: accent,
        inkBarColor: accent,
        horizontalItemGutter: 28,
      },
      Segmented: {
        trackBg: segments.track,
        itemSelectedBg: segments.chosen,
        itemSelectedColor: accent,
      },
    },
  };
}

const THEMES = {
  light: themeWith(
    theme.defaultAlgorithm,
    { track: "#e7e9ee", chosen: "#ffffff" },
    {
      colorPrimary: "#2f5fe0",
      colorInfo: "#2f5fe0",
      colorLinkHover: "#1e429f",
      colorError: "#cf222e",
      colorPrimaryText: "#2853c7",
      colorSuccessText: "#15773a",
      colorWarningText: "#ad5700",
      colorErrorText: "#cf222e",
      colorText: "#1b1f27",
      colorTextSecondary: "#5b6371",
      colorTextQuaternary: "#8b93a1",
      colorBgLayout: "#f6f7f9",
      colorBgContainer: "#ffffff",
      colorFillAlter: "#f4f6f9",
      colorBorder: "#d3d7de",
      colorBorderSecondary: "#e7e9ee",
    },
  ),
  dark: themeWith(
    theme.darkAlgorithm,
    { track: "#ffffff12", chosen: "#353c49" },
    {
      colorPrimary: "#4272f5",
      colorInfo: "#8fb0ff",
      colorLinkHover: "#c2d4ff",
      colorError: "#e5484d",
      colorPrimaryText: "#8fb0ff",
      colorSuccessText: "#56c982",
      colorWarningText: "#f0a545",
      colorErrorText: "#ff8078",
      colorText: "#e4e7ec",
      colorTextSecondary: "#a1aab8",
      colorTextQuaternary: "#6f7887",
      colorBgLayout: "#0e1014",
      colorBgContainer: "#16191f",
      colorBgElevated: "#1d2129",
      colorFillAlter: "#1e222a",
      colorBorder: "#454c5a",
      colorBorderSecondary: "#292e37",
    },
  ),
};

// The default spinner can outlive a quick answer, unseen, and leave "loading" in the name of its button.
const BUTTON = { loadingIcon: <LoadingOutlined aria-hidden />, autoInsertSpace: false };

export function Theme({ children }: { children: ReactNode }) {
  const system = systemIsDark.use() ? "dark" : "light";
  const name = themeChoice.use() ?? system;
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = name;
  }, [name]);
  const form = { requiredMark: false, validateMessages: { required: t("ui.required"), whitespace: t("ui.required") } };
  return (
    <ConfigProvider locale={componentWords} theme={THEMES[name]} wave={{ disabled: true }} button={BUTTON} form={form}>
      <App>{children}</App>
    </ConfigProvider>
  );
}
