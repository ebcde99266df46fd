// An action that waits for its user. All that the server will do is on the card, and none of it is cut.

import { CreditCard, type LucideIcon, Send, ShieldQuestion, Trash2 } from 'lucide-preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Answer, Intent } from '../api/types';
import { Button, useSettled } from '../ui/Button';
import { Facts } from '../ui/Facts';
import { Form } from '../ui/Form';
import { dotted, literal, sentence } from '../ui/format';
import { openSheet } from '../ui/Sheet';
import './assistant.css';

const EFFECTS: Partial<Record<Intent['effect'], { Icon: LucideIcon; verb: string }>> = {
  sends: { Icon: Send, verb: 'Send' },
  pays: { Icon: CreditCard, verb: 'Pay' },
  deletes: { Icon: Trash2, verb: 'Delete' },
};
const UNKNOWN = { Icon: ShieldQuestion, verb: 'Allow' };

/** Who it reaches comes first, and what is long comes last, so that it cannot push the rest out of sight. */
const FIRST = [
  'site',
  'sites',
  'total',
  'card',
  'control',
  'from',
  'to',
  'cc',
  'bcc',
  'url',
  'subject',
  'title',
  'start',
  'end',
];
const SHORT = 60;

const isText = (value: unknown) => typeof value === 'string';

/** What is nested stays JSON, so that no value can pass for a field of its own. */
function written(value: unknown) {
  if (isText(value)) return value;
  const isList = Array.isArray(value) && value.length > 0 && value.every(isText);
  return isList ? value.join('\n') : JSON.stringify(value, null, 2);
}

export function Shown({ shown }: { shown: unknown }) {
  const entries: [string, unknown][] =
    typeof shown === 'object' && shown !== null ? Object.entries(shown) : [['with', shown ?? null]];
  const facts = entries.map(([name, given]) => {
    const value = literal(written(given));
    const isLong = !FIRST.includes(name) && (value.length > SHORT || value.includes('\n'));
    const rank = FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length + (isLong ? value.length : 0);
    return { name: literal(sentence(name.replaceAll('_', ' '))), value, isLong, rank };
  });
  return <Facts facts={facts.sort((a, b) => a.rank - b.rank)} />;
}

function offerAlways({ command, scope }: Intent, allow: () => unknown) {
  openSheet(
    'Stop asking for this?',
    <Form action="Always allow" onSubmit={allow}>
      <Facts
        facts={[
          { name: 'Action', value: literal(command) },
          { name: 'For', value: scope ? literal(scope) : 'Any use of it' },
        ]}
      />
      <p class="muted">This one goes ahead too. You can take it back in Settings, under Permissions.</p>
    </Form>,
  );
}

interface Props {
  intent: Intent;
  asker: string;
  answer: (answer: Answer) => unknown;
}

export function Consent({ intent, asker, answer }: Props) {
  const { command, effect, title, shown, warning } = intent;
  const { Icon, verb } = EFFECTS[effect] ?? UNKNOWN;
  const disabled = !useSettled();
  const body = useRef<HTMLDivElement>(null);
  const [hasMore, setMore] = useState(false);
  function measure() {
    const box = body.current;
    if (box) setMore(box.scrollHeight - box.scrollTop - box.clientHeight > 4);
  }
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (body.current) observer.observe(body.current);
    return () => observer.disconnect();
  }, []);
  return (
    <section class="ask consent" aria-label="Approval">
      <div ref={body} class="ask-body stack" tabIndex={0} onScroll={measure}>
        <div class="consent-head">
          <Icon />
          <div>
            <h2>{literal(sentence(title))}</h2>
            <small>{dotted(literal(command), asker)}</small>
          </div>
        </div>
        {warning && <strong class="consent-warning">{literal(sentence(warning))}</strong>}
        <Shown shown={shown} />
      </div>
      {hasMore && <small class="consent-more">Scroll for the rest</small>}
      <div class="actions">
        <Button disabled={disabled} onPress={() => answer('no')}>
          No
        </Button>
        <Button disabled={disabled} onPress={() => offerAlways(intent, () => answer('always'))}>
          Always
        </Button>
        <Button
          look={effect === 'deletes' ? 'danger' : 'primary'}
          disabled={disabled}
          onPress={() => answer('once')}
        >
          {verb}
        </Button>
      </div>
    </section>
  );
}
