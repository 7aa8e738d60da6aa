import { type ReactNode, useId } from "react";
import { useTranslation } from "react-i18next";
import { formatCount } from "../i18n/format";
import { SCROLLS } from "../ui/keyboard";
import type { Tone } from "../ui/Status";

type Props = { title: string; count?: number; tone?: Tone; beside?: ReactNode; className: string; children: ReactNode };

/** One question of the Overview, with its answer. */
export function Card({ title, count, tone = "quiet", beside, className, children }: Props) {
  const id = useId();
  return (
    <section className={`panel card ${className}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {!!count && <strong data-tone={tone}>{formatCount(count)}</strong>}
        {beside && <div className="card-beside quiet push">{beside}</div>}
      </header>
      {children}
    </section>
  );
}

type ListProps = { leftOut?: number; emptyText?: string; children: ReactNode[] };

/** It scrolls within its card, so that a longer list moves nothing else on the page. */
export function CardList({ leftOut = 0, emptyText, children }: ListProps) {
  const { t } = useTranslation();
  if (children.length === 0) return <p className="card-empty quiet">{emptyText}</p>;
  return (
    <ul className="card-list" {...SCROLLS}>
      {children}
      {leftOut > 0 && <li className="quiet">{t("overview.more", { count: leftOut })}</li>}
    </ul>
  );
}
