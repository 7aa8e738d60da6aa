import { FolderAddOutlined, FolderOpenOutlined, ReloadOutlined, UploadOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { Alert, App, Breadcrumb, Button, Checkbox } from "antd";
import { useEffect, useMemo, useRef } from "react";
import { useTranslation } from "react-i18next";
import { Link, useSearchParams } from "react-router";
import { cache } from "../api/cache";
import { ApiError } from "../api/client";
import { formatCount } from "../i18n/format";
import { openDialog } from "../ui/Dialogs";
import { NoMatch } from "../ui/Filters";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { SearchInput } from "../ui/SearchInput";
import { useUrlState } from "../ui/useUrlState";
import { type Here, NewFolder, Replace } from "./dialogs";
import { FileTable } from "./FileTable";
import { PickButton } from "./PickButton";
import { fromUrl, isUnfinished, join, type Path, textOf, toUrl } from "./paths";
import { type Picked, topNames } from "./picking";
import type { Place } from "./place";
import { type Folder, folderQuery, MAX_ROWS } from "./queries";
import { UploadList } from "./UploadList";
import { Upload } from "./uploads";
import { useDrop } from "./useDrop";
import "./files.css";

type UrlOf = (path: Path) => string;

function Trail({ place, folder, urlOf }: Here & { urlOf: UrlOf }) {
  const { t } = useTranslation();
  const [home, root] = [
    { path: "", text: t("files.home") },
    { path: "/", text: t("files.root") },
  ];
  const [top, otherTop] = folder.startsWith("/") ? [root, home] : [home, root];
  const steps = [top];
  for (const name of folder.split("/").filter(Boolean)) {
    steps.push({ path: join(steps.at(-1)?.path ?? "", name), text: textOf(name) });
  }
  const items = steps.map(({ path, text }, index) => ({
    title: index === steps.length - 1 ? text : <Link to={urlOf(path)}>{text}</Link>,
  }));
  return (
    <>
      <Breadcrumb aria-label={t("files.trail")} items={items} />
      {place !== null && steps.length === 1 && (
        <Link to={urlOf(otherTop.path)}>{otherTop === root ? t("files.toRoot") : t("files.toHome")}</Link>
      )}
    </>
  );
}

type ContentsProps = Here & { found: Folder; sought: string; onClear: () => void; urlOf: UrlOf };

function Contents({ found, sought, onClear, ...table }: ContentsProps) {
  const { t } = useTranslation();
  const [showHidden, setShowHidden] = useUrlState("hidden");
  const [rows, hiddenCount] = useMemo(() => {
    const matching = found.rows.filter(({ text }) => text.toLowerCase().includes(sought.trim().toLowerCase()));
    // A search finds them, and an unfinished copy takes room that its owner should know of.
    const plain = sought ? matching : matching.filter(({ name }) => !name.startsWith(".") || isUnfinished(name));
    return [showHidden ? matching : plain, matching.length - plain.length];
  }, [found, sought, showHidden]);
  return (
    <>
      {!found.whole && <Alert type="info" showIcon title={t("files.tooMany", { most: formatCount(MAX_ROWS) })} />}
      {rows.length > 0 ? (
        <FileTable {...table} rows={rows} />
      ) : sought ? (
        <NoMatch onClear={onClear} />
      ) : (
        <Notice icon={FolderOpenOutlined} title={t("files.empty")} text={t("files.emptyText")} />
      )}
      {hiddenCount > 0 && (
        <Checkbox checked={!!showHidden} onChange={({ target }) => setShowHidden(target.checked ? "1" : "")}>
          {t("files.showHidden", { count: hiddenCount })}
        </Checkbox>
      )}
    </>
  );
}

export function FileBrowser({ place }: { place: Place }) {
  const { t } = useTranslation();
  const { message } = App.useApp();
  const [params] = useSearchParams();
  const [sought, setSought] = useUrlState("find");
  const folder = fromUrl(params.get("path") ?? "");
  const query = useQuery(folderQuery(place, folder));
  const frame = useRef<HTMLElement>(null);
  // The link that led to this folder has gone with the last one, and the focus with it.
  useEffect(() => {
    if (folder && document.activeElement === document.body) frame.current?.focus({ preventScroll: true });
  }, [folder]);
  const complain = (error: Error) => message.error(error.message);

  function urlOf(path: Path) {
    const next = new URLSearchParams([...params].filter(([name]) => name !== "find" && name !== "path"));
    if (path) next.set("path", toUrl(path));
    return `?${next}`;
  }

  async function upload(picked: Picked) {
    const names = topNames(picked);
    const [first] = names;
    if (first === undefined) return;
    const title = names.size === 1 ? textOf(first) : t("files.upload.several", { count: names.size });
    const start = () => void new Upload(place, folder, picked, title).start();
    const { rows } = await cache.fetchQuery({ ...folderQuery(place, folder), staleTime: 0 });
    const taken = rows.map(({ name }) => name).filter((name) => names.has(name));
    if (taken.length > 0) openDialog(<Replace names={taken} upload={start} />);
    else start();
  }

  const dropZone = useDrop(upload);

  if (!query.data && query.error instanceof ApiError && query.error.code === "no-room-for-home") {
    return (
      <Notice icon={FolderOpenOutlined} title={t("files.noHome")} text={query.error.message}>
        <Link to="/servers">{t("servers.seeThem")}</Link>
      </Notice>
    );
  }
  return (
    <section ref={frame} tabIndex={-1} className="stack file-browser" aria-label={t("files.title")} {...dropZone}>
      <div className="inline">
        <Trail place={place} folder={folder} urlOf={urlOf} />
        {query.data && (
          <div className="inline push">
            <SearchInput label={t("files.find")} value={sought} onChange={setSought} />
            <Button
              icon={<ReloadOutlined aria-hidden />}
              aria-label={t("files.refresh")}
              onClick={() => query.refetch()}
            />
            <Button
              icon={<FolderAddOutlined aria-hidden />}
              onClick={() => openDialog(<NewFolder place={place} folder={folder} />)}
            >
              {t("files.newFolder")}
            </Button>
            <PickButton
              folder
              icon={<UploadOutlined aria-hidden />}
              onPicked={(picked) => upload(picked).catch(complain)}
            >
              {t("files.upload.folder")}
            </PickButton>
            <PickButton
              type="primary"
              icon={<UploadOutlined aria-hidden />}
              onPicked={(picked) => upload(picked).catch(complain)}
            >
              {t("files.upload.files")}
            </PickButton>
          </div>
        )}
      </div>
      <UploadList place={place} />
      <Loaded key={folder} query={query}>
        {(found) => (
          <Contents
            place={place}
            folder={folder}
            found={found}
            sought={sought}
            onClear={() => setSought("")}
            urlOf={urlOf}
          />
        )}
      </Loaded>
    </section>
  );
}
