// The end of one conversation's log: it follows the server forwards, and pages backwards on demand.

import { signal } from '@preact/signals';
import { clear, del, get, set } from 'idb-keyval';
import { address, api, impatient, isRefused, Problem } from '../api/client';
import { follow } from '../api/stream';
import type { Entry } from '../api/types';

const PAGE = 200;
const RETRY_MS = 2000;
const REST_MS = 1000;

/** The copy on the device is only for reading offline, so all goes on without it. */
const ignore = () => undefined;
export const forgetLogs = () => clear().catch(ignore);
export const forgetLog = (conversation: string) => del(conversation).catch(ignore);

/** A reply is many entries, and Markdown read from its middle comes out wrong. */
const firstWhole = (entries: Entry[]) => entries.findIndex(({ seq, type }) => seq === 1 || type !== 'text');

export class Log {
  /** Without gaps. `undefined` until there is something to show. */
  readonly entries = signal<Entry[] | undefined>(undefined);
  /** Whether `entries` came from the server, and not from the device's copy. */
  readonly isFresh = signal(false);
  readonly problem = signal<Problem | undefined>(undefined);
  private readonly closing = new AbortController();
  private arrived: Entry[] = [];
  private cursor = 0;
  private isPaging = false;

  constructor(private readonly conversation: string) {}

  /** Returns what closes it. */
  open() {
    get<Entry[]>(this.conversation).then((kept) => (this.entries.value ??= kept), ignore);
    // A page that is being closed has no time to write, so the copy is made whenever the log rests.
    let resting: number | undefined;
    const unwatch = this.entries.subscribe(() => {
      clearTimeout(resting);
      resting = setTimeout(() => this.keep(), REST_MS);
    });
    void this.start();
    return () => {
      unwatch();
      clearTimeout(resting);
      this.keep();
      this.closing.abort();
    };
  }

  async loadEarlier() {
    const first = this.entries.value?.[0]?.seq ?? 1;
    if (first === 1 || this.isPaging || !this.isFresh.value) return;
    this.isPaging = true;
    const page = await this.persist(() => this.pageBefore(first));
    this.isPaging = false;
    if (page) this.entries.value = [...page, ...(this.entries.value ?? [])];
  }

  private async start() {
    const page = await this.persist(() => this.pageBefore());
    if (!page || this.closing.signal.aborted) return;
    this.entries.value = page;
    this.isFresh.value = true;
    this.cursor = page.at(-1)?.seq ?? 0;
    const { conversation } = this;
    const stop = follow({
      url: () =>
        address('/conversations/{conversation}/events', { conversation, query: { after: this.cursor } }),
      events: { message: (entry: Entry) => this.take(entry) },
    });
    this.closing.signal.addEventListener('abort', stop);
  }

  /** However fast entries come, the page is drawn once a frame. */
  private take(entry: Entry) {
    this.cursor = entry.seq;
    if (this.arrived.push(entry) > 1) return;
    requestAnimationFrame(() => {
      this.entries.value = [...(this.entries.value ?? []), ...this.arrived];
      this.arrived = [];
    });
  }

  private async pageBefore(before?: number) {
    const { conversation } = this;
    let entries: Entry[] = [];
    for (;;) {
      const query = { before: entries[0]?.seq ?? before, limit: PAGE };
      const page = await api.get('/conversations/{conversation}/entries', {
        conversation,
        query,
        signal: impatient(),
      });
      entries = [...page, ...entries];
      const start = firstWhole(page);
      if (start >= 0 || page.length === 0) return entries.slice(Math.max(start, 0));
    }
  }

  private async persist<T>(attempt: () => Promise<T>) {
    while (!this.closing.signal.aborted) {
      try {
        const outcome = await attempt();
        this.problem.value = undefined;
        return outcome;
      } catch (error) {
        this.problem.value = Problem.from(error);
        if (!this.problem.value.isPassing) break;
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
    return undefined;
  }

  private keep() {
    const end = this.entries.value?.slice(-5 * PAGE);
    if (!end || !this.isFresh.value || isRefused.value) return;
    set(this.conversation, end.slice(Math.max(firstWhole(end), 0))).catch(ignore);
  }
}
