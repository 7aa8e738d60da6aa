import { DownloadOutlined } from "@ant-design/icons";
import { Button } from "antd";
import { useTranslation } from "react-i18next";
import { CopyLine } from "../ui/CopyLine";
import { SCROLLS } from "../ui/keyboard";

type Props = { fileName: string; text: string | undefined };

/** A file to read, save and apply to a cluster. It keeps its shape while `text` is on its way. */
export function Manifest({ fileName, text }: Props) {
  const { t } = useTranslation();
  const applyLine = `kubectl apply -f ${fileName}`;
  return (
    <div className="manifest">
      <div className="inline">
        <Button
          icon={<DownloadOutlined aria-hidden />}
          disabled={!text}
          href={`data:application/yaml,${encodeURIComponent(text ?? "")}`}
          download={fileName}
        >
          {t("pools.download")}
        </Button>
        <CopyLine small text={applyLine} />
      </div>
      <details>
        <summary className="quiet">{t("pools.read")}</summary>
        <pre className="panel" {...SCROLLS}>
          {text}
        </pre>
      </details>
    </div>
  );
}
