import { CheckCircleOutlined } from "@ant-design/icons";
import { useTranslation } from "react-i18next";
import { translated } from "../i18n/sentences";
import { type Look, Status } from "../ui/Status";
import { Cure, LOOKS } from "./Advice";
import type { Checkup } from "./queries";

type Finding = Checkup["findings"][number];

const VERDICTS: Record<Finding["verdict"], Look & { rank: number }> = {
  fault: { ...LOOKS.bad, rank: 0 },
  warning: { ...LOOKS.warning, rank: 1 },
  ok: { tone: "good", icon: CheckCircleOutlined, rank: 2 },
};

/** The worst first. A newer agent's check goes by its own name. */
export function Findings({ findings }: { findings: Finding[] }) {
  const { t } = useTranslation();
  return (
    <ul className="panel rows findings" aria-label={t("health.checks.title")}>
      {findings
        .toSorted((a, b) => VERDICTS[a.verdict].rank - VERDICTS[b.verdict].rank)
        .map(({ check, code, verdict, detail, cure, command, blocks }) => (
          <li key={`${code} ${detail}`}>
            <b>{t(`health.check.${check}`, { defaultValue: check })}</b>
            <Status {...VERDICTS[verdict]}>{t(`health.verdict.${verdict}`)}</Status>
            <div>
              <p>
                {translated(detail)} {blocks && <span data-tone="bad">{t(`health.blocks.${blocks}`)}</span>}
              </p>
              {verdict !== "ok" && <Cure cure={cure} command={command} />}
            </div>
          </li>
        ))}
    </ul>
  );
}
