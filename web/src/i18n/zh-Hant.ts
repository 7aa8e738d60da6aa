import { byFolder } from "./folders";

export { default as components } from "antd/es/locale/zh_TW";
export const messages = byFolder(import.meta.glob("../*/zh-Hant.json", { eager: true, import: "default" }));
