import { SearchOutlined } from "@ant-design/icons";
import { Input, type InputProps } from "antd";

type Props = Omit<InputProps, "onChange"> & { label: string; onChange: (text: string) => void };

export function SearchInput({ label, onChange, ...props }: Props) {
  return (
    <Input
      className="search"
      type="search"
      prefix={<SearchOutlined aria-hidden className="quiet" />}
      placeholder={label}
      aria-label={label}
      onChange={({ target }) => onChange(target.value)}
      {...props}
    />
  );
}
