import { useMutation, useQuery } from "@tanstack/react-query";
import { App, Button, Form } from "antd";
import type { ReactNode } from "react";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { refresh } from "../api/cache";
import { Loaded } from "../ui/Loaded";
import { Refusal } from "../ui/Refusal";
import "./settings.css";

type Props<Values> = {
  /** The section's name at the hub. */
  name: string;
  title: string;
  intro: string;
  load: () => Promise<Values>;
  save: (values: Values) => Promise<unknown>;
  /** A `Form.Item` for each setting, which explains itself in `extra`. */
  children: ReactNode;
};

export function SettingsPanel({ title, intro, children }: { title: string; intro: string; children: ReactNode }) {
  return (
    <section className="panel settings-form" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p className="quiet">{intro}</p>
      </header>
      {children}
    </section>
  );
}

/** One section of the settings, saved by itself. */
export function SettingsForm<Values extends object>({ name, title, intro, load, save, children }: Props<Values>) {
  const { t } = useTranslation();
  const [changed, setChanged] = useState(false);
  const { message } = App.useApp();
  const { mutate, error, isPending } = useMutation({
    mutationFn: save,
    onSuccess() {
      setChanged(false);
      message.success(t("settings.saved", { title }));
      refresh("settings");
    },
  });
  return (
    <Loaded query={useQuery({ queryKey: ["settings", name], queryFn: load, gcTime: 0 })}>
      {(values) => (
        <SettingsPanel title={title} intro={intro}>
          <Form<Values>
            name={name}
            layout="vertical"
            initialValues={values}
            onValuesChange={() => setChanged(true)}
            onFinish={mutate}
          >
            {children}
            <div className="stack">
              <Refusal error={error} />
              <div>
                <Button type={changed ? "primary" : "default"} htmlType="submit" loading={isPending}>
                  {t("ui.save")}
                </Button>
              </div>
            </div>
          </Form>
        </SettingsPanel>
      )}
    </Loaded>
  );
}
