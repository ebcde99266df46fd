import { type LucideIcon, Plus, Trash2 } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { confirm } from '../ui/Form';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';

interface Props<T> {
  title: string;
  icon: LucideIcon;
  /** What these things are for. */
  about: string;
  load: (signal: AbortSignal) => Promise<T[]>;
  add?: { label: string; onPress: () => unknown };
  children: (item: T) => ComponentChildren;
}

/** The shape of most settings: a list, and a button that adds to it. */
export function ListPage<T>({ title, icon, about, load, add, children }: Props<T>) {
  const footer = add && (
    <Button look="primary" icon={Plus} onPress={add.onPress}>
      {add.label}
    </Button>
  );
  return (
    <Screen title={title} back={to('settings')} footer={footer}>
      <Loaded of={useLoad(load)}>
        {(items) =>
          items.length === 0 ? (
            <Empty icon={icon} title="None yet">
              {about}
            </Empty>
          ) : (
            <Rows note={about}>{items.map(children)}</Rows>
          )
        }
      </Loaded>
    </Screen>
  );
}

interface RemoveProps {
  name: string;
  verb?: string;
  consequence: string;
  onConfirm: () => unknown;
}

export const Remove = ({ name, verb = 'Remove', consequence, onConfirm }: RemoveProps) => (
  <Button
    look="quiet"
    icon={Trash2}
    label={`${verb} ${name}`}
    onPress={() => confirm(`${verb} ${name}?`, consequence, verb, onConfirm)}
  />
);
