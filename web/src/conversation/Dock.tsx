// What is under the thumb in a conversation: whatever needs an answer, the ways onward, and the message box.

import { FileDiff, Globe, Monitor, ShieldCheck } from 'lucide-preact';
import { api, impatient } from '../api/client';
import type { Conversation } from '../api/types';
import { openPorts } from '../computer/open';
import { BLANK, draftOf, send } from '../state/outbox';
import { to } from '../state/route';
import { remember } from '../state/session';
import { RequestCard, useRequests } from '../tasks/Requests';
import { Button } from '../ui/Button';
import { choose } from '../ui/Rows';
import { Approval, Question } from './Asks';
import { Composer } from './Composer';
import type { Timeline } from './timeline';
import { upload } from './upload';
import { isRunning, MODES } from './words';

function Shortcuts({ conversation: { id, computer, mode } }: { conversation: Conversation }) {
  const chooseMode = () =>
    choose('When should it ask?', MODES, mode, async (mode) => {
      remember(await api.patch('/conversations/{conversation}', { conversation: id, body: { mode } }));
    });
  return (
    <nav class="chips" aria-label="This task">
      {computer && (
        <>
          <Button look="chip" icon={FileDiff} href={to('c', id, 'changes')}>
            Changes
          </Button>
          <Button look="chip" icon={Globe} onPress={() => openPorts(computer)}>
            Preview
          </Button>
        </>
      )}
      <Button look="chip" icon={ShieldCheck} onPress={chooseMode}>
        {MODES.find(({ value }) => value === mode)?.label}
      </Button>
      {computer && <Button look="chip" icon={Monitor} label="Computer" href={to('computers', computer)} />}
    </nav>
  );
}

export function Dock({ conversation, shown }: { conversation: Conversation; shown: Timeline }) {
  const { id } = conversation;
  const draft = draftOf(id);
  const asked = shown.items.findLast(({ kind }) => kind === 'request')?.version;
  const request = useRequests(asked).data?.find(({ computer }) => computer === conversation.computer);
  const ask = shown.asking[0]?.entry;

  function write(text: string) {
    const { computer } = conversation;
    // It wakes while the user types. If it cannot, the message will tell why.
    if (computer && !draft.value.text && !isRunning(conversation)) {
      api.post('/computers/{computer}/wake', { computer, signal: impatient() }).catch(() => undefined);
    }
    draft.value = { ...draft.value, text };
  }
  async function attach(files: File[]) {
    for (const file of files) {
      const attachment = await upload(id, file);
      draft.value = { ...draft.value, attachments: [...draft.value.attachments, attachment] };
    }
  }
  const stop = () =>
    api.post('/conversations/{conversation}/stop', {
      conversation: id,
      query: { message: shown.running },
      signal: impatient(),
    });
  const { text, attachments } = draft.value;

  return (
    <div class="screen-foot dock">
      <div class="column">
        <div aria-live="polite" class="dock-top">
          {request ? (
            <RequestCard key={request.id} request={request} />
          ) : ask?.type === 'approval' ? (
            <Approval key={ask.seq} conversation={id} entry={ask} />
          ) : ask ? (
            <Question key={ask.seq} conversation={id} entry={ask} />
          ) : (
            <Shortcuts conversation={conversation} />
          )}
        </div>
        <Composer
          label="Message"
          placeholder={isRunning(conversation) ? 'Queue a message' : 'Reply'}
          action="Send"
          text={text}
          onText={write}
          files={attachments}
          onAttach={attach}
          onDetach={(gone) =>
            (draft.value = { text, attachments: attachments.filter((kept) => kept !== gone) })
          }
          onSend={() => {
            send(id, { ...draft.value, text: draft.value.text.trim() });
            draft.value = BLANK;
          }}
          onStop={isRunning(conversation) ? stop : undefined}
        />
      </div>
    </div>
  );
}
