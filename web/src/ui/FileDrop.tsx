import { InboxOutlined } from "@ant-design/icons";
import { Upload } from "antd";

type Props = { title: string; text: string; onFile: (file: File) => void };

/** Takes one file, by a click or a drop, and sends it nowhere. */
export function FileDrop({ title, text, onFile }: Props) {
  async function take(file: File) {
    // A copy, since a browser refuses to read a file again once it has been saved anew.
    onFile(new File([await file.arrayBuffer()], file.name));
    return Upload.LIST_IGNORE;
  }
  return (
    <Upload.Dragger showUploadList={false} beforeUpload={take}>
      <div>
        <InboxOutlined aria-hidden /> {title}
      </div>
      <div className="quiet">{text}</div>
    </Upload.Dragger>
  );
}
