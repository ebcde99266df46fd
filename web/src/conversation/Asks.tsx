// What the agent is waiting for the user to answer.

import { api, impatient } from '../api/client';
import type { EntryOf } from '../api/types';
import { Button, useSettled } from '../ui/Button';
import { Choices, Field, type Fields, Form } from '../ui/Form';
import { literal } from '../ui/format';
import { ToolInput } from './Steps';

function decide(conversation: string, approval: number, allow: boolean, answers?: string[][]) {
  const body = { allow, answers };
  return api.post('/conversations/{conversation}/approvals/{approval}', {
    conversation,
    approval,
    body,
    signal: impatient(),
  });
}

export function Approval({ conversation, entry }: { conversation: string; entry: EntryOf<'approval'> }) {
  const isSettled = useSettled();
  return (
    <section class="ask" aria-label="Approval">
      <div class="ask-body stack">
        <h2>{entry.tool === 'Bash' ? 'Run this command?' : literal(entry.title || entry.tool)}</h2>
        <ToolInput input={entry.input} />
      </div>
      <div class="actions">
        <Button disabled={!isSettled} onPress={() => decide(conversation, entry.seq, false)}>
          Deny
        </Button>
        <Button look="primary" disabled={!isSettled} onPress={() => decide(conversation, entry.seq, true)}>
          Allow
        </Button>
      </div>
    </section>
  );
}

export function Question({ conversation, entry }: { conversation: string; entry: EntryOf<'question'> }) {
  function answer({ all, text }: Fields) {
    const answers = entry.questions.map(({ multiple }, index) => {
      const [chosen, own] = [all(`choice-${index}`), text(`own-${index}`)];
      return own ? [...(multiple ? chosen : []), own] : chosen;
    });
    if (answers.some(({ length }) => length === 0)) throw new Error('choose an answer, or write one');
    return decide(conversation, entry.seq, true, answers);
  }
  const skip = <Button onPress={() => decide(conversation, entry.seq, false)}>Skip</Button>;
  return (
    <section class="ask" aria-label="Question">
      <Form action="Answer" onSubmit={answer} beside={skip}>
        <div class="ask-body stack">
          {entry.questions.map(({ text, options, multiple }, index) => (
            <div key={index} class="stack">
              <Choices
                label={text}
                name={`choice-${index}`}
                multiple={multiple}
                options={options.map(({ label, description }) => ({
                  value: label,
                  label,
                  detail: description,
                }))}
              />
              <Field label="Or in your own words" name={`own-${index}`} optional prose />
            </div>
          ))}
        </div>
      </Form>
    </section>
  );
}
