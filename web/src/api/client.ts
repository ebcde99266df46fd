// Calls to the server, checked against the types that are generated from its OpenAPI description.

import { signal } from '@preact/signals';
import type { paths } from './schema';

type Method = 'get' | 'put' | 'post' | 'patch' | 'delete';
type Path = keyof paths;
type PathWith<M extends Method> = { [P in Path]: paths[P] extends Record<M, object> ? P : never }[Path];
type Holes<P> = P extends `${string}{${infer Name}}${infer Rest}` ? Name | Holes<Rest> : never;
type Json<T> = T extends { content: { 'application/json': infer Value } } ? Value : never;
type Query<Op> = Op extends { parameters: { query?: infer Q } } ? { query?: Q } : unknown;
type Body<Op> = Op extends { requestBody: infer B }
  ? { body: [Json<B>] extends [never] ? Blob : Json<B> }
  : unknown;
type Reply<Op> = Op extends { responses: infer R } ? Json<R[keyof R & (200 | 201)]> : never;
type Options<P, Op> = Record<Holes<P>, string | number> & Query<Op> & Body<Op> & { signal?: AbortSignal };
type Rest<O> = object extends O ? [options?: O] : [options: O];

interface Untyped {
  [hole: string]: unknown;
  query?: Record<string, string | number | boolean | null | undefined>;
  body?: unknown;
  signal?: AbortSignal;
}

/** A failure with its cause and what to try. A `status` of 0 means that no answer came. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly hint?: string | null,
    readonly status = 0,
  ) {
    super(message);
  }

  /** Whether the same request might succeed later, as after a restart or behind a proxy's error page. */
  get isPassing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }

  static from(error: unknown) {
    if (error instanceof Problem) return error;
    return new Problem(error instanceof Error ? error.message : String(error), null, 400);
  }
}

/** Set when the server turns this device away. */
export const isRefused = signal(false);
/** Counts this page's changes on the server, so that whatever is on show can load again. */
export const revision = signal(0);

export function address(path: Path, options: Untyped = {}) {
  const filled = path.replace(/{(\w+)}/g, (_, name: string) => encodeURIComponent(String(options[name])));
  const pairs = Object.entries(options.query ?? {}).filter(([, value]) => value != null);
  const query = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)])).toString();
  return `/v1${filled}${query && `?${query}`}`;
}

export const socketAddress = (path: Path, options: Untyped) =>
  new URL(address(path, options), location.href).href.replace(/^http/, 'ws');

export async function request(url: string, init: RequestInit = {}) {
  const response = await fetch(url, init).catch(() => {
    throw new Problem('roost cannot be reached', 'check your connection, and that the server is running');
  });
  if (response.ok) return response;
  const said = (await response.json().catch(() => null)) as Partial<
    Record<'kind' | 'message' | 'hint', string>
  > | null;
  // After many refusals the status is 429.
  if (response.status === 401 || said?.kind === 'unauthorized') isRefused.value = true;
  throw new Problem(said?.message ?? `the server answered ${response.status}`, said?.hint, response.status);
}

function caller<M extends Method>(method: M) {
  return async <P extends PathWith<M>>(path: P, ...[given]: Rest<Options<P, paths[P][M]>>) => {
    const options = (given ?? {}) as Untyped;
    const { body, signal } = options;
    const content: RequestInit =
      body instanceof Blob || body === undefined
        ? { body }
        : { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
    const response = await request(address(path, options), {
      method: method.toUpperCase(),
      signal,
      ...content,
    });
    const reply = (await response.json().catch(() => {
      throw new Problem('the answer was cut short', 'try again');
    })) as Reply<paths[P][M]>;
    if (method !== 'get') revision.value++;
    return reply;
  };
}

export const api = {
  get: caller('get'),
  put: caller('put'),
  post: caller('post'),
  patch: caller('patch'),
  delete: caller('delete'),
};

const waiting = new Set<AbortController>();

/** For a request that is safe to repeat. On a dead connection it would otherwise wait for minutes. */
export function impatient() {
  const patience = new AbortController();
  waiting.add(patience);
  setTimeout(() => {
    waiting.delete(patience);
    patience.abort();
  }, 15_000);
  return patience.signal;
}

/** What was asked before the connection came back will get no answer. */
export function abandonRequests() {
  for (const patience of waiting) patience.abort();
}
