import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

const NEAR_END = 48;
const NEAR_START = 800;

/**
 * Keeps a transcript at its end as it grows, unless the reader has scrolled up, and keeps their place
 * when earlier entries are put above. `first` names the first of them.
 */
export function useScroll(first: number | undefined, onNearStart: () => void) {
  const ref = useRef<HTMLDivElement>(null);
  const place = useRef({ isAtEnd: true, top: 0, fromEnd: 0 });
  const [isAtEnd, setAtEnd] = useState(true);
  const latest = useRef(onNearStart);
  latest.current = onNearStart;

  const [control] = useState(() => {
    function settle() {
      const box = ref.current;
      if (!box) return;
      // Only a move upwards is the reader's: growth alone must not let go of the end.
      const isNearEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END;
      const isAtEnd = isNearEnd || (place.current.isAtEnd && box.scrollTop >= place.current.top);
      place.current = { isAtEnd, top: box.scrollTop, fromEnd: box.scrollHeight - box.scrollTop };
      setAtEnd(isAtEnd);
      if (box.scrollTop < NEAR_START) latest.current();
    }
    function scrollTo(top: (height: number) => number) {
      ref.current?.scrollTo({ top: top(ref.current.scrollHeight) });
      settle();
    }
    const toEnd = () => scrollTo((height) => height);
    const keepPlace = () =>
      scrollTo((height) => height - (place.current.isAtEnd ? 0 : place.current.fromEnd));
    return { settle, toEnd, keepPlace };
  });

  useLayoutEffect(() => control.keepPlace(), [control, first]);

  useEffect(() => {
    const box = ref.current;
    if (!box) return;
    const observer = new ResizeObserver(() => (place.current.isAtEnd ? control.toEnd() : control.settle()));
    for (const watched of [box, ...box.children]) observer.observe(watched);
    // What the reader unfolds should stay under their finger.
    const letGo = ({ target }: Event) => {
      if (target instanceof Element && target.closest('summary')) place.current.isAtEnd = false;
    };
    box.addEventListener('click', letGo);
    return () => observer.disconnect();
  }, [control]);

  return { ref, isAtEnd, ...control };
}
