// Server-sent events that come back by themselves, and that notice a connection gone silent.

/** The server pings every 10 s, so this is two missed pings. */
const SILENCE_MS = 22_000;
const CONNECT_MS = 8_000;
const MAX_RETRY_MS = 5_000;

interface Follower {
  /** Asked at each attempt, so that it can hold a cursor. */
  url: () => string;
  /** By the event's name. Those without one are called `message`. */
  events: Record<string, (data: never) => void>;
  onLive?: (isLive: boolean) => void;
}

/** Returns what ends it. */
export function follow({ url, events, onLive }: Follower) {
  let source: EventSource | undefined;
  let timer: number | undefined;
  let failures = 0;

  function after(ms: number, action: () => void) {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function close() {
    clearTimeout(timer);
    source?.close();
  }

  function fail() {
    close();
    onLive?.(false);
    after(Math.min(250 * 2 ** failures++, MAX_RETRY_MS), connect);
  }

  // A hidden page holds no stream. A phone would freeze it anyway, and over HTTP/1.1 a few tabs
  // would use up the browser's six connections.
  function connect() {
    close();
    if (document.hidden) return;
    source = new EventSource(url());
    after(CONNECT_MS, fail);
    source.onerror = fail;
    source.onopen = () => {
      failures = 0;
      after(SILENCE_MS, fail);
      onLive?.(true);
    };
    source.addEventListener('ping', () => after(SILENCE_MS, fail));
    for (const [name, take] of Object.entries(events)) {
      source.addEventListener(name, (event: MessageEvent<string>) => {
        after(SILENCE_MS, fail);
        take(JSON.parse(event.data) as never);
      });
    }
  }

  const listening = new AbortController();
  document.addEventListener('visibilitychange', connect, listening);
  addEventListener('online', connect, listening);
  addEventListener('offline', fail, listening);
  connect();
  return () => {
    listening.abort();
    close();
  };
}
