import { CircleAlert, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { sentence } from './format';

export const Spinner = () => (
  <div class="loading" role="status" aria-label="Loading">
    <span class="spinner" />
  </div>
);

export const ProblemNote = ({ problem }: { problem: { message: string; hint?: string | null } }) => (
  <div class="problem" role="alert">
    <CircleAlert />
    <p>
      <strong>{sentence(problem.message)}</strong>
      {problem.hint && (
        <span>
          {sentence(problem.hint)
            .split('`')
            .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
        </span>
      )}
    </p>
  </div>
);

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <props.icon />
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}
