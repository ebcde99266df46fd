import { signal } from '@preact/signals';

function parse(hash: string) {
  try {
    return hash.split('/').slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The parts of the address: `#/c/ID` is `['c', ID]`. */
export const route = signal(parse(location.hash));

export const to = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join('/')}`;

/** Each entry of the browser's history notes the screen before it. */
const cameFrom = () => (history.state as { from?: string[] } | null)?.from;

history.replaceState(history.state ?? {}, '');
addEventListener('hashchange', () => {
  history.replaceState(history.state ?? { from: route.value }, '');
  route.value = parse(location.hash);
});

/** Leaves a screen that makes no sense to come back to. */
export function redirect(hash: string) {
  history.replaceState(history.state, '', hash);
  route.value = parse(hash);
}

/** To the task or note that led here, or else to the screen above. It keeps the phone's back gesture in step. */
export function goBack(above: string) {
  const from = cameFrom();
  const isDetour =
    (route.value[0] === 'browser' && route.value[1] === 'leases') ||
    (route.value[0] !== 'c' && (from?.[0] === 'c' || from?.[0] === 'new')) ||
    (route.value.length > 1 && from?.[0] === 'memory');
  if (from && (isDetour || to(...from) === above)) history.back();
  else redirect(above);
}
