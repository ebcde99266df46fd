// Fingers and a mouse on the picture of a page, as the pointer of the browser that shows it.

export interface Point {
  x: number;
  y: number;
}

/** Places and distances are in this page's pixels. */
export interface Hand {
  mouse: (kind: 'down' | 'move' | 'up', at: Point, clicks: number) => void;
  scroll: (at: Point, by: Point) => void;
}

/** A finger that moves further than this is no tap. */
const SLOP = 8;
/** One that rests this long holds the button down, as a slider or a puzzle needs. */
const HOLD_MS = 400;
const LINE = 16;

const placeOf = ({ clientX, clientY }: MouseEvent) => ({ x: clientX, y: clientY });

/** Returns what ends it. */
export function followGestures(surface: HTMLElement, hand: Hand) {
  const listening = new AbortController();
  const on = <Name extends keyof HTMLElementEventMap>(
    name: Name,
    act: (event: HTMLElementEventMap[Name]) => void,
  ) => surface.addEventListener(name, act, { signal: listening.signal, passive: false });
  let touch: { id: number; from: Point; last: Point; is: 'tap' | 'swipe' | 'hold' } | undefined;
  let timer: number | undefined;
  let lastDown = { time: -Infinity, at: { x: 0, y: 0 }, clicks: 0 };
  const distance = (a: Point, b: Point) => Math.hypot(a.x - b.x, a.y - b.y);

  function down(at: Point) {
    const isRepeat = performance.now() - lastDown.time < HOLD_MS && distance(at, lastDown.at) < SLOP;
    lastDown = { time: performance.now(), at, clicks: isRepeat ? Math.min(lastDown.clicks + 1, 3) : 1 };
    hand.mouse('move', at, 0);
    hand.mouse('down', at, lastDown.clicks);
  }

  function hold() {
    if (touch?.is !== 'tap') return;
    touch.is = 'hold';
    down(touch.from);
  }

  function lift(event: PointerEvent) {
    if (touch?.id !== event.pointerId) return;
    clearTimeout(timer);
    if (event.type === 'pointerup') hold();
    if (touch.is === 'hold') hand.mouse('up', touch.last, lastDown.clicks);
    touch = undefined;
  }

  on('pointerdown', (event) => {
    if (touch || event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    touch = { id: event.pointerId, from: placeOf(event), last: placeOf(event), is: 'tap' };
    if (event.pointerType === 'mouse') hold();
    else timer = setTimeout(hold, HOLD_MS);
  });
  on('pointermove', (event) => {
    const at = placeOf(event);
    if (!touch && event.pointerType === 'mouse') hand.mouse('move', at, 0);
    if (touch?.id !== event.pointerId) return;
    if (touch.is === 'tap' && distance(at, touch.from) < SLOP) return;
    if (touch.is === 'hold') hand.mouse('move', at, 0);
    else {
      touch.is = 'swipe';
      hand.scroll(touch.from, { x: touch.last.x - at.x, y: touch.last.y - at.y });
    }
    touch.last = at;
  });
  on('pointerup', lift);
  on('pointercancel', lift);
  on('wheel', (event) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE;
    hand.scroll(placeOf(event), { x: event.deltaX * unit, y: event.deltaY * unit });
  });
  // The first would take the focus, and close a phone's keyboard.
  for (const name of ['mousedown', 'contextmenu'] as const) on(name, (event) => event.preventDefault());

  return () => {
    listening.abort();
    clearTimeout(timer);
    if (touch?.is === 'hold') hand.mouse('up', touch.last, lastDown.clicks);
  };
}
