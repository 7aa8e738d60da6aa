import { Form, Radio, Select } from "antd";
import { useTranslation } from "react-i18next";

export type ChosenServers = { everywhere: boolean; server_ids?: string[] };
type Props = { allLabel: string; options: { value: string; label: string }[] };

/** Two fields, which give `ChosenServers`. */
export function ServerChoice({ allLabel, options }: Props) {
  const { t } = useTranslation();
  const everywhere = Form.useWatch("everywhere");
  return (
    <>
      <Form.Item name="everywhere">
        <Radio.Group
          options={[
            { value: true, label: allLabel },
            { value: false, label: t("images.chosenServers") },
          ]}
        />
      </Form.Item>
      {everywhere === false && (
        <Form.Item name="server_ids" label={t("images.serversLabel")} rules={[{ required: true }]}>
          <Select mode="multiple" showSearch={{ optionFilterProp: "label" }} options={options} />
        </Form.Item>
      )}
    </>
  );
}
