import { signal } from '@preact/signals';
import { Problem } from '../api/client';
import { ProblemNote } from './Notes';

const shown = signal<string | Problem | undefined>(undefined);
let timer: number | undefined;

export function toast(news: string | Problem) {
  shown.value = news;
  clearTimeout(timer);
  timer = setTimeout(() => (shown.value = undefined), news instanceof Problem ? 8000 : 3000);
}

export const Toast = () => (
  <div class="toast" role="status" onClick={() => (shown.value = undefined)}>
    {shown.value instanceof Problem ? (
      <ProblemNote problem={shown.value} />
    ) : (
      shown.value && <p>{shown.value}</p>
    )}
  </div>
);
