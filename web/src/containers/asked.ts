import { t } from "i18next";
import { formatShare } from "../i18n/format";

export type Asked = { gpu_share?: number | null; gpu_memory_mib?: number | null; mig_profile?: string | null };

/** The part of one GPU that was asked for, short enough for a table. Null for whole GPUs. */
export function partAsked({ gpu_share, gpu_memory_mib, mig_profile }: Asked) {
  if (gpu_memory_mib) return t("containers.size.gib", { gib: gpu_memory_mib / 1024 });
  return gpu_share ? formatShare(gpu_share) : (mig_profile ?? null);
}
