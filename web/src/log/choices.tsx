import { useQuery } from "@tanstack/react-query";
import { Select } from "antd";
import { useState } from "react";
import { useTranslation } from "react-i18next";
import { fleetQuery } from "../servers/queries";
import { useSession } from "../session/useSession";
import { usersQuery } from "../settings/queries";

type Props = { value: string; onChange: (value: string) => void };
type Option = { value: string; label: string };

/** A filter that lets all through until something is chosen. */
export function Choice(
  props: Props & { label: string; anyLabel: string; options: Option[]; loading?: boolean; onFocus?: () => void },
) {
  const { value, onChange, label, anyLabel, ...rest } = props;
  return (
    <Select
      {...rest}
      className="log-choice"
      aria-label={label}
      placeholder={anyLabel}
      allowClear
      showSearch={{ optionFilterProp: "label" }}
      popupMatchSelectWidth={240}
      value={value || undefined}
      onChange={(chosen) => onChange(chosen ?? "")}
    />
  );
}

export function UserChoice(props: Props) {
  const { t } = useTranslation();
  const mayList = useSession().can("user.list");
  const [wanted, setWanted] = useState(false);
  const { data = [], isLoading } = useQuery({ ...usersQuery, enabled: mayList && wanted });
  if (!mayList && !props.value) return null;
  return (
    <Choice
      {...props}
      label={t("log.user")}
      anyLabel={t("log.anyone")}
      options={data.map(({ username }) => ({ value: username, label: username }))}
      loading={isLoading}
      onFocus={() => setWanted(true)}
    />
  );
}

export function ServerChoice(props: Props) {
  const { t } = useTranslation();
  // A large fleet's list is heavy, and most visits never need it.
  const [wanted, setWanted] = useState(false);
  const { data = [], isLoading } = useQuery({
    ...fleetQuery,
    refetchInterval: false,
    enabled: wanted || !!props.value,
  });
  return (
    <Choice
      {...props}
      label={t("log.server")}
      anyLabel={t("log.anyServer")}
      options={data.map(({ id, name }) => ({ value: id, label: name }))}
      loading={isLoading}
      onFocus={() => setWanted(true)}
    />
  );
}
