// The picture of a page. While the user has the browser, the page is as large as this, and takes their touch.

import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { Spinner } from '../ui/Notes';
import { followGestures, type Point } from './gestures';
import type { Line } from './line';

/** A phone's keyboard slides in, and the page is laid out once it has. */
const SETTLE_MS = 200;
/** The browser takes no other size. */
const side = (pixels: number) => Math.max(200, Math.min(pixels, 4096));

interface Props {
  line: Line;
  isMine: boolean;
  isZoomed: boolean;
  /** A button went down, so the page's cursor may have moved. */
  onPress: () => void;
  children: ComponentChildren;
}

export function Stage({ line, isMine, isZoomed, onPress, children }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const pressed = useRef(onPress);
  pressed.current = onPress;
  const isLive = line.isLive.value;
  const isInHand = isMine && isLive;
  useLayoutEffect(() => void (line.canvas = canvas.current), [line]);

  useEffect(() => {
    const picture = canvas.current;
    if (!isInHand || !picture) return;
    const scale = () => (line.status.peek()?.width ?? picture.width) / picture.getBoundingClientRect().width;
    function inPage({ x, y }: Point) {
      const { left = 0, top = 0 } = picture?.getBoundingClientRect() ?? {};
      return { x: (x - left) * scale(), y: (y - top) * scale() };
    }
    return followGestures(picture, {
      mouse(kind, at, clicks) {
        line.input({ type: 'mouse', kind, clicks, ...inPage(at) });
        if (kind === 'down') pressed.current();
      },
      scroll: (at, by) =>
        line.input({ type: 'wheel', ...inPage(at), dx: by.x * scale(), dy: by.y * scale() }),
    });
  }, [line, isInHand]);

  useEffect(() => {
    const room = box.current;
    if (!isInHand || !room) return;
    let timer: number | undefined;
    const fit = () =>
      line.input({
        type: 'resize',
        width: side(room.offsetWidth),
        height: side(room.offsetHeight),
      });
    const observer = new ResizeObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(fit, SETTLE_MS);
    });
    observer.observe(room);
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, [line, isInHand]);

  return (
    <div class="desktop-frame">
      <div
        ref={box}
        class="stage"
        tabIndex={0}
        data-zoomed={isZoomed && !isMine}
        data-mine={isMine}
        data-live={isLive}
      >
        <canvas ref={canvas} role="img" aria-label="The browser’s page" width={0} height={0} />
      </div>
      {!isLive && !line.status.value?.dialog && <Spinner />}
      {children}
    </div>
  );
}
