// One measure over time. A finger, the mouse or the arrow keys read off a value.

import { useState } from 'preact/hooks';
import { moment } from '../ui/format';

interface Props {
  title: string;
  /** When the first value begins, and how long each lasts, in seconds. */
  from: number;
  step: number;
  values: number[];
  /** The top of the scale, unless a value is above it. */
  ceiling: number;
  write: (value: number) => string;
  /** What it says while no value is picked. */
  summary: string;
  /** For amounts that add up, as opposed to levels. */
  hasBars?: boolean;
}

const HEIGHT = 100;

export function Plot({ title, from, step, values, ceiling, write, summary, hasBars }: Props) {
  const [picked, setPicked] = useState<number>();
  const last = values.length - 1;
  const pick = (index: number) => setPicked(Math.max(0, Math.min(index, last)));
  const top = Math.max(ceiling, ...values) || 1;
  const heights = values.map((value) => +(HEIGHT * (1 - value / top)).toFixed(1));
  const outline = hasBars
    ? heights.map((y, x) => (y < HEIGHT ? `M${x} ${HEIGHT}V${y}h1V${HEIGHT}` : '')).join('')
    : `M0 ${HEIGHT}${heights.map((y) => `V${y}h1`).join('')}V${HEIGHT}`;

  function point({ clientX, currentTarget }: PointerEvent & { currentTarget: Element }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    pick(Math.floor(((clientX - left) / width) * values.length));
  }
  function onKeyDown({ key }: KeyboardEvent) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) pick((picked ?? values.length) + move);
  }
  const reading =
    picked === undefined ? summary : `${write(values[picked] ?? 0)} · ${moment(from + picked * step)}`;
  return (
    <section class="plot" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span>{reading}</span>
      </header>
      <div
        role="slider"
        tabIndex={0}
        aria-label={`${title} over time`}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={picked ?? last}
        aria-valuetext={reading}
        onPointerDown={point}
        onPointerMove={point}
        onPointerLeave={({ pointerType }) => pointerType === 'mouse' && setPicked(undefined)}
        onBlur={() => setPicked(undefined)}
        onKeyDown={onKeyDown}
      >
        <small>{write(top)}</small>
        <svg viewBox={`0 0 ${values.length} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
          <path class={hasBars ? 'bars' : 'level'} d={outline} />
          {picked !== undefined && <path class="cursor" d={`M${picked + 0.5} 0V${HEIGHT}`} />}
        </svg>
      </div>
      <footer>
        <small>{moment(from)}</small>
        <small>Now</small>
      </footer>
    </section>
  );
}
