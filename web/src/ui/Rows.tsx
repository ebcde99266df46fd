import { Check, ChevronRight, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useAction } from './Button';
import type { Option } from './Form';
import { openSheet, thenClose } from './Sheet';

export function Rows({
  title,
  note,
  children,
}: {
  title?: string;
  note?: string;
  children: ComponentChildren;
}) {
  return (
    <section class="group">
      {title && <h2>{title}</h2>}
      <div class="rows">{children}</div>
      {note && <small>{note}</small>}
    </section>
  );
}

interface RowProps {
  icon?: LucideIcon;
  title: string;
  detail?: string | false | null;
  /** At the end of the row: its value, or a button if the row is not one. */
  children?: ComponentChildren;
  href?: string;
  onPress?: () => unknown;
  isDanger?: boolean;
  isChosen?: boolean;
}

export function Row({ icon: Icon, title, detail, children, href, onPress, isDanger, isChosen }: RowProps) {
  const [isBusy, run] = useAction();
  const content = (
    <>
      {Icon && <Icon />}
      <span class="row-text">
        <span>{title}</span>
        {detail && <small>{detail}</small>}
      </span>
      {children && <span class="row-end">{children}</span>}
      {isBusy ? <span class="spinner" /> : isChosen ? <Check class="chosen" /> : href && <ChevronRight />}
    </>
  );
  const look = isDanger ? 'row is-danger' : 'row';
  if (href) {
    return (
      <a class={look} href={href}>
        {content}
      </a>
    );
  }
  return onPress ? (
    <button type="button" class={look} aria-pressed={isChosen} onClick={() => run(onPress)}>
      {content}
    </button>
  ) : (
    <div class={look}>{content}</div>
  );
}

/** Offers a few options in a sheet, where one tap chooses. */
export function choose<V extends string>(
  title: string,
  options: readonly Option<V>[],
  current: string,
  onPick: (value: V) => unknown,
) {
  openSheet(
    title,
    <Rows>
      {options.map(({ value, label, detail }) => (
        <Row
          key={value}
          title={label}
          detail={detail}
          isChosen={value === current}
          onPress={() => thenClose(() => onPick(value))}
        />
      ))}
    </Rows>,
  );
}

interface SelectProps<V extends string> {
  icon?: LucideIcon;
  title: string;
  options: readonly Option<V>[];
  value: string;
  onPick: (value: V) => unknown;
}

export function SelectRow<V extends string>({ icon, title, options, value, onPick }: SelectProps<V>) {
  return (
    <Row icon={icon} title={title} onPress={() => choose(title, options, value, onPick)}>
      {options.find((option) => option.value === value)?.label ?? value}
    </Row>
  );
}
