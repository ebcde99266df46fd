// The agent's use of tools, folded to a line each.

import { Check, Layers, Minus, X } from 'lucide-preact';
import { Code } from '../markdown/Code';
import { Fold } from '../ui/Fold';
import { count, dotted, literal } from '../ui/format';
import type { Step } from './timeline';

const marked = (mark: string, text: string) => text.replace(/\n$/, '').replace(/^/gm, mark);

/** Each harness has its own names for the same few things. Whatever else the input holds is shown too. */
function readable(input: unknown): { text: string; language: string }[] {
  if (typeof input !== 'object' || input === null)
    return typeof input === 'string' ? [{ text: input, language: '' }] : [];
  const rest = new Map<string, unknown>(Object.entries(input));
  const take = (...names: string[]) => {
    const name = names.find((name) => typeof rest.get(name) === 'string');
    const value = name && (rest.get(name) as string);
    if (name) rest.delete(name);
    return value;
  };
  take('description');
  const [command, patch] = [take('command', 'cmd'), take('diff', 'patch', 'patchText')];
  const [before, after] = [take('old_string', 'oldString'), take('new_string', 'newString', 'content')];
  const edit = [before && marked('- ', before), after && marked('+ ', after), patch]
    .filter(Boolean)
    .join('\n');
  const others = [...rest].filter(([, value]) => value != null);
  const listed = others.map(
    ([name, value]) => `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`,
  );
  return [
    { text: command ?? '', language: 'bash' },
    { text: listed.join('\n'), language: '' },
    { text: edit, language: 'diff' },
  ].filter(({ text }) => text);
}

export const ToolInput = ({ input }: { input: unknown }) => (
  <>
    {readable(input).map((part) => (
      <pre key={part.language} class="tool-text" tabIndex={0}>
        <Code {...part} />
      </pre>
    ))}
  </>
);

function StepIcon({ step: { result }, isOver }: { step: Step; isOver?: boolean }) {
  if (result) return result.failed ? <X class="bad" role="img" aria-label="Failed" /> : <Check />;
  return isOver ? <Minus role="img" aria-label="Unfinished" /> : <span class="spinner" />;
}

function OneStep({ step, isOver }: { step: Step; isOver?: boolean }) {
  const { call, result } = step;
  const summary = (
    <>
      <StepIcon step={step} isOver={isOver} />
      <span class="clipped">{literal(call.title || call.tool)}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <div class="step-detail">
        <ToolInput input={call.input} />
        {result?.output && (
          <pre class="tool-text output" tabIndex={0}>
            {result.output}
          </pre>
        )}
      </div>
    </Fold>
  );
}

const SHOWN = 3;

/** Of many, only the last few are listed. */
export function Steps({ steps, isOver }: { steps: Step[]; isOver?: boolean }) {
  const earlier = steps.length > SHOWN + 1 ? steps.slice(0, -SHOWN) : [];
  const failed = earlier.filter(({ result }) => result?.failed).length;
  const list = (some: Step[]) =>
    some.map((step) => <OneStep key={step.call.seq} step={step} isOver={isOver} />);
  const summary = (
    <>
      <Layers />
      <span class="clipped">
        {dotted(count(earlier.length, 'earlier step'), failed && `${failed} failed`)}
      </span>
    </>
  );
  return (
    <div class="steps">
      {earlier.length > 0 && <Fold summary={summary}>{list(earlier)}</Fold>}
      {list(steps.slice(earlier.length))}
    </div>
  );
}
