// What a conversation with the assistant holds beside the words of its two sides.

import {
  AlarmClock,
  Bot,
  Check,
  CornerDownLeft,
  LockKeyhole,
  Mail,
  Mic,
  SquareTerminal,
  X,
} from 'lucide-preact';
import type { Answer, Intent } from '../api/types';
import { Fold } from '../ui/Fold';
import { literal } from '../ui/format';
import { Shown } from './Consent';

const SOURCES = new Map([
  ['mail', { Icon: Mail, title: 'New mail' }],
  ['schedule', { Icon: AlarmClock, title: 'On schedule' }],
  ['voice', { Icon: Mic, title: 'From your call' }],
  ['command', { Icon: SquareTerminal, title: 'A command ended' }],
  ['vault', { Icon: LockKeyhole, title: 'From the vault' }],
  ['assistant', { Icon: Bot, title: 'From the assistant' }],
]);

/** It woke the agent, and the user did not write it, so it never looks like their message. */
export function Wakening({ source, text }: { source: string; text: string }) {
  const { Icon, title } = SOURCES.get(source) ?? { Icon: CornerDownLeft, title: `From ${literal(source)}` };
  const summary = (
    <>
      <Icon />
      <span class="clipped">{title}</span>
    </>
  );
  return (
    <div class="steps">
      <Fold summary={summary} startsOpen={source === 'assistant' || source === 'voice'}>
        <p class="aside">{literal(text)}</p>
      </Fold>
    </div>
  );
}

const ANSWERS = {
  once: { Icon: Check, said: 'Allowed' },
  always: { Icon: Check, said: 'Always allowed' },
  no: { Icon: X, said: 'Declined' },
};

/** The record of what the user was shown, and what they said. An open one is in the dock. */
export function Consented({ intent, answer }: { intent: Intent; answer: Answer }) {
  const { Icon, said } = ANSWERS[answer];
  const summary = (
    <>
      <Icon />
      <span class="clipped">
        {said}: {literal(intent.title)}
      </span>
    </>
  );
  return (
    <div class="steps">
      <Fold summary={summary}>
        <div class="aside">
          <Shown shown={intent.shown} />
        </div>
      </Fold>
    </div>
  );
}
