import { Button, type ButtonProps } from "antd";
import { useRef } from "react";
import { fromInput, type Picked } from "./picking";

type Props = ButtonProps & { folder?: boolean; multiple?: boolean; onPicked: (picked: Picked) => void };

/** Opens the browser's chooser of files, or of a folder. */
export function PickButton({ folder, multiple = true, onPicked, ...button }: Props) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button {...button} onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        // Not `hidden`, which the styles of a form overrule.
        style={{ display: "none" }}
        multiple={multiple}
        {...(folder && { webkitdirectory: "" })}
        onChange={({ target }) => {
          if (target.files?.length) onPicked(fromInput(target.files));
          target.value = "";
        }}
      />
    </>
  );
}
