import { Circle, CircleCheck, CircleDot, File, Undo2 } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import { address, api } from '../api/client';
import type { Attachment, EntryOf } from '../api/types';
import { Consented, Wakening } from '../assistant/Asides';
import { Errand } from '../assistant/Errands';
import { Link, OWN_SCREEN, Workspace } from '../markdown/Link';
import { Markdown } from '../markdown/Markdown';
import { askWords } from '../tasks/Requests';
import { Button, CopyButton } from '../ui/Button';
import { confirm } from '../ui/Form';
import { dotted, literal, sentence, size, span } from '../ui/format';
import { ProblemNote } from '../ui/Notes';
import { Picture } from '../ui/Picture';
import { Steps } from './Steps';
import type { Item, ItemOf } from './timeline';

interface MessageProps {
  conversation: string;
  text: string;
  attachments: Attachment[];
  /** Why the agent does not have it yet. */
  state?: string;
  children?: ComponentChildren;
}

export function Message({ conversation, text, attachments, state, children }: MessageProps) {
  return (
    <div class="message" data-waiting={state !== undefined}>
      {attachments.map(({ id, name, media_type, size: bytes }) => {
        const isPicture = media_type.startsWith('image/');
        const url = address('/conversations/{conversation}/attachments/{attachment}', {
          conversation,
          attachment: id,
        });
        return (
          <a key={id} href={url} download={name} class={isPicture ? '' : 'button chip'}>
            {isPicture ? (
              <Picture url={url} name={name} />
            ) : (
              <>
                <File />
                <span>{dotted(literal(name), size(bytes))}</span>
              </>
            )}
          </a>
        );
      })}
      {text && <p class="bubble">{text}</p>}
      {state && (
        <div class="message-state">
          <small>{state}</small>
          {children}
        </div>
      )}
    </div>
  );
}

const STEP_ICONS = { pending: Circle, active: CircleDot, done: CircleCheck };

function Plan({ steps }: EntryOf<'plan'>) {
  return (
    <div class="plan">
      <small>
        Plan · {steps.filter(({ status }) => status === 'done').length} of {steps.length} done
      </small>
      <ol>
        {steps.map(({ text, status }, index) => {
          const Icon = STEP_ICONS[status];
          return (
            <li key={index} data-status={status}>
              <Icon role="img" aria-label={status} />
              {text}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

/** An open one is in the dock, and an approved call speaks for itself. */
function Asked({ entry, outcome }: ItemOf<'ask'>) {
  const subject =
    entry.type === 'approval' ? literal(entry.title) : entry.questions.map(({ text }) => text).join(' ');
  if (outcome === 'lapsed') return <p class="note">Lapsed without an answer: {subject}</p>;
  if (outcome?.allow === false) return <p class="note">Declined: {subject}</p>;
  if (!outcome || entry.type === 'approval') return null;
  return (
    <dl class="answers">
      {entry.questions.map(({ text }, index) => (
        <div key={index}>
          <dt>{text}</dt>
          <dd>{outcome.answers[index]?.join(', ')}</dd>
        </div>
      ))}
    </dl>
  );
}

function End({
  item: { entry, seconds, said },
  conversation,
}: {
  item: ItemOf<'end'>;
  conversation: string;
}) {
  const undo = () =>
    confirm(
      'Undo this turn?',
      'The workspace’s files go back to how they were before it, which undoes later turns too. Nothing else changes.',
      'Undo',
      () =>
        api.post('/conversations/{conversation}/undo', { conversation, body: { message: entry.message } }),
    );
  // The assistant's turn may end while its errand goes on, so "Done" would mislead.
  if (useContext(Workspace).hasMemory && entry.outcome === 'done') return null;
  const outcome = { done: 'Done', stopped: 'Stopped', failed: 'Failed' }[entry.outcome];
  return (
    <>
      {entry.outcome === 'failed' && <ProblemNote problem={entry.error} />}
      <div class="turn-end">
        <small>{dotted(outcome, seconds !== undefined && span(seconds))}</small>
        {said && <CopyButton text={said} label="Copy reply" />}
        {entry.snapshot && (
          <Button look="quiet" icon={Undo2} label="Undo this turn" onPress={undo}>
            Undo
          </Button>
        )}
      </div>
    </>
  );
}

/** It may quote what an agent wrote, so it is not read as Markdown, which could hide some of that. */
function Notice({ text }: { text: string }) {
  const [lead = '', ...rest] = text.split('\n');
  const link = lead.slice(lead.lastIndexOf(' ') + 1);
  if (rest.length === 0 && OWN_SCREEN.test(link)) {
    return (
      <p class="note">
        {sentence(lead.slice(0, -link.length))}
        <Link href={link}>open the form</Link>
      </p>
    );
  }
  if (rest.length === 0) return <p class="note">{sentence(lead)}</p>;
  return (
    <div class="answers">
      <strong>{literal(sentence(lead))}</strong>
      <pre class="tool-text">{literal(rest.join('\n').trim())}</pre>
    </div>
  );
}

const ANSWERS = { once: 'Allowed once', always: 'Allowed', no: 'Declined' };

export function TimelineItem({ item, conversation }: { item: Item; conversation: string }) {
  switch (item.kind) {
    case 'message':
      if (item.entry.source) return <Wakening source={item.entry.source} text={item.entry.text} />;
      return <Message {...item.entry} conversation={conversation} />;
    case 'reply':
      return <Markdown text={item.text} />;
    case 'steps':
      return <Steps steps={item.steps} isOver={item.isOver} />;
    case 'plan':
      return <Plan {...item.entry} />;
    case 'ask':
      return <Asked {...item} />;
    case 'task':
      return <Errand {...item.entry} />;
    case 'request':
      if (item.entry.ask.kind === 'action')
        return item.answer && <Consented intent={item.entry.ask} answer={item.answer} />;
      return (
        <p class="note">
          {item.answer ? ANSWERS[item.answer] : 'Asked for'}: {askWords(item.entry.ask).subject}
        </p>
      );
    case 'note':
      return <Notice text={item.text} />;
    case 'end':
      return <End item={item} conversation={conversation} />;
  }
}
