import { CodeSandboxOutlined, FolderOpenOutlined } from "@ant-design/icons";
import { useQuery } from "@tanstack/react-query";
import { useTranslation } from "react-i18next";
import { Link } from "react-router";
import { ClassesButton } from "../classes/ClassesButton";
import { OwnClasses } from "../classes/OwnClasses";
import { OpenButton } from "../ports/OpenButton";
import { SharedWithYou } from "../ports/SharedWithYou";
import { LineWithReason } from "../queue/LineWithReason";
import { SimulatedMark } from "../servers/marks";
import { useSession } from "../session/useSession";
import { TemplateCards } from "../templates/TemplateCards";
import { TerminalAction } from "../terminal/TerminalAction";
import { IN_ROW } from "../ui/Action";
import { Age } from "../ui/Age";
import { Clip } from "../ui/Clip";
import { Filters, NoMatch, useFilters } from "../ui/Filters";
import { LinkButton } from "../ui/LinkButton";
import { AddButton } from "../ui/Listing";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { byId, type Column, Table } from "../ui/Table";
import { partAsked } from "./asked";
import { ContainerActions } from "./ContainerActions";
import { ContainerState, Pull, ServerLink, STATES } from "./marks";
import { type Container, containersQuery, hasEnded } from "./queries";
import { StartContainer } from "./StartContainer";
import "./containers.css";

function useColumns(): Column<Container>[] {
  const { t } = useTranslation();
  const seesOthers = useSession().can("everyone.manage");
  const columns: Column<Container>[] = [
    {
      key: "name",
      title: t("containers.field.name"),
      width: "19%",
      card: "bare",
      sortBy: ({ name }) => name,
      cell: ({ id, name, simulated }) => (
        <div className="container-name">
          <Link className="row-link" to={`/containers/${id}`}>
            <Clip text={name} />
          </Link>
          <SimulatedMark simulated={simulated} />
        </div>
      ),
    },
    {
      key: "state",
      title: t("containers.field.state"),
      card: "bare",
      sortBy: ({ state }) => STATES.indexOf(state),
      width: 190,
      cell: (container) => (container.pull ? <Pull {...container.pull} /> : <ContainerState container={container} />),
    },
    {
      key: "image",
      title: t("containers.field.image"),

      card: "wide",
      sortBy: ({ image }) => image,
      cell: ({ image }) => <Clip text={image} />,
    },
    {
      key: "gpus",
      title: t("containers.field.gpus"),
      width: 84,
      sortBy: ({ gpus }) => gpus,
      cell: (container) => partAsked(container) ?? container.gpus,
    },
    {
      key: "server",
      title: t("containers.field.server"),
      width: "8%",
      sortBy: ({ server_name }) => server_name,
      cell: (container) => <ServerLink container={container} />,
    },
    {
      key: "owner",
      title: t("containers.field.owner"),
      width: "8%",
      sortBy: ({ owner }) => owner,
      cell: ({ owner }) => <Clip text={owner} />,
    },
    {
      key: "created",
      title: t("containers.field.created"),
      width: 128,
      sortBy: ({ created_at }) => Date.parse(created_at),
      cell: ({ created_at }) => <Age time={created_at} />,
    },
    {
      key: "actions",
      title: t("ui.actions"),
      width: 244,
      end: true,
      card: "bare",
      cell: (container) => (
        <div className="actions">
          {!hasEnded(container) && <OpenButton {...IN_ROW} container={container} />}
          <TerminalAction {...IN_ROW} container={container} />
          <ContainerActions {...IN_ROW} container={container} />
        </div>
      ),
    },
  ];
  return columns.filter(({ key }) => seesOthers || key !== "owner");
}

function Containers({ containers }: { containers: Container[] }) {
  const { t } = useTranslation();
  const filters = useFilters("state");
  const columns = useColumns();
  const shown = containers.filter(
    ({ name, image, owner, server_name, state }) =>
      (!filters.choice || state === filters.choice) && filters.finds(name, image, owner, server_name),
  );
  return (
    <>
      <div className="inline">
        <Filters
          filters={filters}
          searchLabel={t("containers.search")}
          choiceLabel={t("containers.field.state")}
          choices={[
            { value: "", label: t("containers.anyState") },
            ...STATES.map((value) => ({ value, label: t(`containers.state.${value}`) })),
          ]}
        />
      </div>
      {shown.length === 0 ? (
        <NoMatch filters={filters} />
      ) : (
        <Table
          label={t("containers.title")}
          rows={shown}
          rowKey={byId}
          columns={columns}
          defaultSort="-created"
          line={LineWithReason}
        />
      )}
    </>
  );
}

export default function ContainersPage() {
  const { t } = useTranslation();
  const { can } = useSession();
  const mayStart = can("container.create");
  const query = useQuery(containersQuery);
  const start = mayStart && <AddButton dialog={<StartContainer />}>{t("containers.form.title")}</AddButton>;
  return (
    <Page
      title={t("containers.title")}
      actions={
        <>
          <ClassesButton />
          {can("home.open") && (
            <LinkButton to="/files" icon={<FolderOpenOutlined aria-hidden />}>
              {t("files.mine")}
            </LinkButton>
          )}
          {!!query.data?.length && start}
        </>
      }
    >
      <OwnClasses />
      {mayStart && <TemplateCards />}
      <SharedWithYou />
      <Loaded query={query}>
        {(containers) =>
          containers.length > 0 ? (
            <Containers containers={containers} />
          ) : (
            <Notice
              icon={CodeSandboxOutlined}
              title={mayStart ? t("containers.empty") : t("containers.emptyOwn")}
              text={mayStart ? t("containers.emptyText") : t("containers.emptyAskAdmin")}
            >
              {start}
            </Notice>
          )
        }
      </Loaded>
    </Page>
  );
}
