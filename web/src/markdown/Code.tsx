import { signal } from '@preact/signals';
import { useMemo } from 'preact/hooks';
import { CopyButton } from '../ui/Button';
import { literal } from '../ui/format';
import type { highlight } from './highlight';
import './code.css';

/** Colouring is done again as a block grows, so a long one goes without. */
const MAX_COLOURED = 20_000;

const highlighter = signal<typeof highlight | undefined>(undefined);
let loading: Promise<unknown> | undefined;

/** Plain at first, and in colour once the grammars have come. */
export function Code({ text, language }: { text: string; language?: string }) {
  const isWanted = language && text.length < MAX_COLOURED;
  if (isWanted) {
    loading ??= import('./highlight').then(({ highlight }) => (highlighter.value = highlight), console.warn);
  }
  const colour = isWanted ? highlighter.value : undefined;
  const content = useMemo(
    () => colour?.(literal(text), language ?? '') ?? literal(text),
    [colour, text, language],
  );
  return <code>{content}</code>;
}

export const CodeBlock = ({ text, language }: { text: string; language?: string }) => (
  <div class="code">
    <pre tabIndex={0}>
      <Code text={text} language={language} />
    </pre>
    <CopyButton text={text} label="Copy code" />
  </div>
);
