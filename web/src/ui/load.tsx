import type { ComponentChildren } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Problem, revision } from '../api/client';
import { ProblemNote, Spinner } from './Notes';

export interface Loading<T> {
  data?: T;
  problem?: Problem;
}

/**
 * Loads something, and again whenever `key` changes, the app changes something on the server, or the
 * connection returns. What was loaded stays on show meanwhile.
 */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, key: unknown = null, everyMs?: number) {
  const [loading, setLoading] = useState<Loading<T>>({});
  const latest = useRef(load);
  latest.current = load;
  const changes = revision.value;

  useEffect(() => {
    const leaving = new AbortController();
    let timer: number | undefined;
    async function attempt(isDue = true) {
      const outcome = isDue
        ? await latest.current(leaving.signal).then(
            (data) => ({ data, problem: undefined }),
            (error: unknown) => ({ problem: Problem.from(error) }),
          )
        : undefined;
      if (leaving.signal.aborted) return;
      if (outcome) setLoading((before) => ({ ...before, ...outcome }));
      if (everyMs) timer = setTimeout(() => void attempt(!document.hidden), everyMs);
    }
    void attempt();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [key, changes, everyMs]);
  return loading;
}

export function Loaded<T>({ of, children }: { of: Loading<T>; children: (data: T) => ComponentChildren }) {
  if (of.problem && (of.data === undefined || !of.problem.isPassing))
    return <ProblemNote problem={of.problem} />;
  return of.data === undefined ? <Spinner /> : <>{children(of.data)}</>;
}

/** Whether an element is on the screen, or near it. */
export function useInView<E extends Element>() {
  const ref = useRef<E>(null);
  const [isInView, setInView] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) =>
      setInView(changes.at(-1)?.isIntersecting ?? false),
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, isInView] as const;
}
