import { byFolder } from "./folders";

export { default as components } from "antd/es/locale/zh_CN";
export const messages = byFolder(import.meta.glob("../*/zh-Hans.json", { eager: true, import: "default" }));
