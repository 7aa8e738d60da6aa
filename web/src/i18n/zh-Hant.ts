import { byFolder } from "./folders";

export { default as components } from "antd/es/locale/zh_TW";
export { default as sentences } from "./sentences/zh-Hant.json";
export const messages = byFolder(import.meta.glob("../*/zh-Hant.json", { eager: true, import: "default" }));
