import { useQuery } from "@tanstack/react-query";
import { Form } from "antd";
import { useTranslation } from "react-i18next";
import { useNavigate } from "react-router";
import { isCluster } from "../pools/queries";
import { fleetQuery } from "../servers/queries";
import { FormDialog } from "../ui/FormDialog";
import { NumberInput } from "../ui/NumberInput";
import { ImageSelect } from "./ImageSelect";
import { orderPull } from "./queries";
import { type ChosenServers, ServerChoice } from "./ServerChoice";

type Values = ChosenServers & { image: string; at_once: number };

export function PullDialog({ image }: { image?: string }) {
  const { t } = useTranslation();
  const navigate = useNavigate();
  const servers = useQuery(fleetQuery).data?.filter(({ pool_id }) => !isCluster(pool_id)) ?? [];

  async function pull({ everywhere, server_ids, ...rest }: Values) {
    await orderPull({ ...rest, server_ids: everywhere ? undefined : server_ids });
    navigate("/images?tab=pulls");
  }

  return (
    <FormDialog<Values>
      title={t("images.pulls.new")}
      verb={t("images.pulls.verb")}
      width={580}
      initialValues={{ image, everywhere: true, at_once: 4 }}
      action={pull}
    >
      <Form.Item name="image" label={t("images.image")} rules={[{ required: true, whitespace: true }]}>
        <ImageSelect autoFocus toPull />
      </Form.Item>
      <ServerChoice
        allLabel={t("images.pulls.everywhere")}
        options={servers.map(({ id, name }) => ({ value: id, label: name }))}
      />
      <Form.Item
        name="at_once"
        label={t("images.pulls.atOnce")}
        extra={t("images.pulls.atOnceText")}
        rules={[{ required: true }]}
      >
        <NumberInput min={1} max={100} precision={0} />
      </Form.Item>
    </FormDialog>
  );
}
