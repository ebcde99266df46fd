// Lists that are too long to load at once.

import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { revision } from '../api/client';
import { Button } from './Button';
import { day } from './format';
import { useLoad } from './load';
import { Row, Rows } from './Rows';

interface Page<T> {
  items: T[];
  hasMore: boolean;
}

/** `load` gets what came before its page. All pages are loaded anew when `useLoad` would load again. */
export function usePages<T>(load: (before: T[], signal: AbortSignal) => Promise<Page<T>>, key = '') {
  const [asked, setAsked] = useState({ key, pages: 1 });
  const wanted = asked.key === key ? asked.pages : 1;
  const kept = useRef({ stamp: '', pages: [] as Page<T>[] });
  const loading = useLoad(async (signal) => {
    const stamp = `${revision.peek()} ${key}`;
    const pages = kept.current.stamp === stamp ? [...kept.current.pages] : [];
    const all = () => pages.flatMap(({ items }) => items);
    while (pages.length < wanted && pages.at(-1)?.hasMore !== false) pages.push(await load(all(), signal));
    kept.current = { stamp, pages };
    return all();
  }, `${wanted} ${key}`);
  const more = kept.current.pages.at(-1)?.hasMore && (
    <Button look="quiet" onPress={() => setAsked({ key, pages: wanted + 1 })}>
      Show more
    </Button>
  );
  return [loading, more] as const;
}

const AT_ONCE = 50;

/** The start of a list that is loaded, but too long to draw, and a row that shows more of it. */
export function useFirst<T>(items: T[]) {
  const [limit, setLimit] = useState(AT_ONCE);
  const more = items.length > limit && <Row title="Show more" onPress={() => setLimit(limit * 2)} />;
  return [items.slice(0, limit), more] as const;
}

interface ByDayProps<T> {
  items: T[];
  /** In seconds. */
  at: (item: T) => number;
  children: (item: T) => ComponentChildren;
}

export function ByDay<T>({ items, at, children }: ByDayProps<T>) {
  const days: { title: string; members: T[] }[] = [];
  for (const item of items) {
    const title = day(at(item));
    if (days.at(-1)?.title !== title) days.push({ title, members: [] });
    days.at(-1)?.members.push(item);
  }
  return (
    <>
      {days.map(({ title, members }, index) => (
        <Rows key={index} title={title}>
          {members.map(children)}
        </Rows>
      ))}
    </>
  );
}
