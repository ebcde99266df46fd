// What is under the thumb in a conversation: whatever needs an answer, the ways onward, and the message box.

import type { ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import { api, impatient } from '../api/client';
import type { Conversation } from '../api/types';
import { Errands } from '../assistant/Errands';
import { BLANK, draftOf, send } from '../state/outbox';
import { RequestCard } from '../tasks/Requests';
import { useRequests } from '../tasks/useRequests';
import { Wanted } from '../tasks/Wanted';
import { isLeaseOf, needsUser, Wants } from '../tasks/wants';
import { Button } from '../ui/Button';
import { VoiceNote } from '../voice/VoiceNote';
import { Approval, Question } from './Asks';
import { Composer } from './Composer';
import { AssistantShortcuts, TaskShortcuts } from './Shortcuts';
import type { Timeline } from './timeline';
import { upload } from './upload';
import { isAssistant, isRunning } from './words';

interface Props {
  conversation: Conversation;
  shown: Timeline;
}

/** The browsers of this agent and its task agents, and what the assistant lacks in the vault. */
function Browsing({ conversation }: { conversation: Conversation }) {
  const wants = useContext(Wants);
  const leases = wants.leases.filter((lease) => isLeaseOf(conversation, lease));
  const requests = isAssistant(conversation) ? wants.requests : [];
  return (
    <div class={`rows wants ${requests.length > 0 || leases.some(needsUser) ? 'calls' : ''}`}>
      {requests.length + leases.length > 0 && <Wanted requests={requests} leases={leases} />}
    </div>
  );
}

/** The oldest thing that waits for the user, or else the children. */
export function Waiting({ conversation, shown, children }: Props & { children?: ComponentChildren }) {
  const asked = shown.items.flatMap((item) => (item.kind === 'request' ? item : []));
  const computers = [conversation, ...useContext(Errands)].map(({ computer }) => computer);
  const requests = useRequests(
    `${conversation.status} ${Math.max(0, ...asked.map(({ version }) => version))}`,
  );
  const request = requests.data?.find(
    ({ id, computer }) => computers.includes(computer) || asked.some(({ entry }) => entry.request === id),
  );
  const ask = shown.asking[0]?.entry;
  return (
    <div aria-live="polite" class="dock-top">
      <Browsing conversation={conversation} />
      {request ? (
        <RequestCard key={request.id} request={request} />
      ) : ask?.type === 'approval' ? (
        <Approval key={ask.seq} conversation={conversation.id} entry={ask} />
      ) : ask ? (
        <Question key={ask.seq} conversation={conversation.id} entry={ask} />
      ) : (
        children
      )}
    </div>
  );
}

export function Dock({ conversation, shown }: Props) {
  const { id } = conversation;
  const draft = draftOf(id);
  const isPersonal = isAssistant(conversation);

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

  // A task agent takes its orders from the assistant.
  if (conversation.parent) {
    return (
      <div class="screen-foot dock">
        <div class="column">
          <Waiting conversation={conversation} shown={shown}>
            {isRunning(conversation) && <Button onPress={stop}>Stop this task</Button>}
          </Waiting>
        </div>
      </div>
    );
  }
  return (
    <div class="screen-foot dock">
      <div class="column">
        <Waiting conversation={conversation} shown={shown}>
          {isPersonal ? <AssistantShortcuts /> : <TaskShortcuts conversation={conversation} />}
        </Waiting>
        <Composer
          label="Message"
          placeholder={isPersonal ? 'Message' : isRunning(conversation) ? 'Queue a message' : 'Reply'}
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
        >
          {isPersonal && <VoiceNote onText={(text) => send(id, { ...BLANK, text })} />}
        </Composer>
      </div>
    </div>
  );
}
