import { signal } from '@preact/signals';

function parse() {
  try {
    return location.hash.split('/').slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The parts of the address: `#/c/ID` is `['c', ID]`. */
export const route = signal(parse());
addEventListener('hashchange', () => (route.value = parse()));

export const to = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join('/')}`;

/** Leaves a screen that makes no sense to come back to. */
export function redirect(hash: string) {
  location.replace(hash);
  route.value = parse();
}
