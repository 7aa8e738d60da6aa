/** Each catalogue under the name of its folder, from what `import.meta.glob` found. */
export const byFolder = (files: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(files).map(([path, messages]) => [path.split("/")[1], messages]));
