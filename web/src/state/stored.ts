import { type Signal, signal } from '@preact/signals';

const open = new Map<string, { value: Signal<unknown>; initial: unknown }>();

export function read<T>(key: string, initial: T) {
  try {
    return (JSON.parse(localStorage.getItem(key) ?? 'null') as T | null) ?? initial;
  } catch {
    return initial;
  }
}

/** A value that outlives the page, and that all tabs share. Each change is written at once. */
export function stored<T>(key: string, initial: T) {
  const known = open.get(key);
  if (known) return known.value as Signal<T>;
  const value = signal(read(key, initial));
  open.set(key, { value, initial });
  value.subscribe((next) => {
    try {
      if (next === initial) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(next));
    } catch (error) {
      // Storage is full or switched off. The value still lasts as long as the page.
      console.warn(error);
    }
  });
  return value;
}

addEventListener('storage', ({ key }) => {
  const known = key === null ? undefined : open.get(key);
  if (key !== null && known) known.value.value = read(key, known.initial);
});
