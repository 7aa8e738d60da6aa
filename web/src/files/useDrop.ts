import { App } from "antd";
import { type DragEvent, useState } from "react";
import { fromDrop, type Picked } from "./picking";

/** The props of an element that takes dropped files and folders. */
export function useDrop(onPicked: (picked: Picked) => unknown) {
  const { message } = App.useApp();
  const [dragging, setDragging] = useState(false);
  function onDrag(event: DragEvent) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDragging(event.type === "dragover");
    if (event.type !== "drop") return;
    fromDrop(event.dataTransfer)
      .then(onPicked)
      .catch((error: Error) => message.error(error.message));
  }
  return { "data-dragging": dragging || undefined, onDragOver: onDrag, onDragLeave: onDrag, onDrop: onDrag };
}
