// Messages wait here, on the device, until the server has stored them. Each has an id of its own, so
// sending one again is harmless: the server keeps one copy.

import { batch, effect, signal } from '@preact/signals';
import { api, impatient, Problem } from '../api/client';
import type { Attachment } from '../api/types';
import { connection } from './session';
import { read, stored } from './stored';

const RETRY_MS = 3000;

export interface Draft {
  text: string;
  attachments: Attachment[];
}

export interface Outgoing extends Draft {
  id: string;
  conversation: string;
  /** Why the server refused it. It stays until its writer takes it back. */
  refusal?: string;
}

export const BLANK: Draft = { text: '', attachments: [] };
export const draftOf = (conversation: string) => stored(`draft/${conversation}`, BLANK);

export const outbox = stored<Outgoing[]>('outbox', []);
/** Stored by the server, and shown from here until the log catches up. */
export const delivered = signal<(Outgoing & { seq: number })[]>([]);

/** Starts from what is stored, since this tab may not have heard yet of another's message. */
function change(how: (messages: Outgoing[]) => Outgoing[]) {
  outbox.value = how(read('outbox', outbox.value));
}

export function send(conversation: string, draft: Draft) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join('-');
  change((all) => [...all, { ...draft, id, conversation }]);
}

export function takeBack(message: Outgoing) {
  const draft = draftOf(message.conversation);
  draft.value = {
    text: [message.text, draft.value.text].filter(Boolean).join('\n\n'),
    attachments: [...message.attachments, ...draft.value.attachments],
  };
  remove(message);
}

/** For a conversation that is deleted. */
export function discard(conversation: string) {
  draftOf(conversation).value = BLANK;
  change((all) => all.filter((message) => message.conversation !== conversation));
}

function remove({ id }: Outgoing) {
  change((all) => all.filter((other) => other.id !== id));
}

async function deliver(message: Outgoing) {
  const { id, conversation, text } = message;
  const body = { id, text, attachments: message.attachments.map((attachment) => attachment.id) };
  try {
    const { seq } = await api.post('/conversations/{conversation}/messages', {
      conversation,
      body,
      signal: impatient(),
    });
    batch(() => {
      delivered.value = [...delivered.value.slice(-20), { ...message, seq }];
      remove(message);
    });
  } catch (error) {
    const { isPassing, status, message: refusal } = Problem.from(error);
    if (isPassing || status === 401) await new Promise((resume) => setTimeout(resume, RETRY_MS));
    else change((all) => all.map((other) => (other.id === id ? { ...other, refusal } : other)));
  }
}

/** One at a time, so that they arrive in order. */
export function startOutbox() {
  const isSending = signal(false);
  effect(() => {
    const next = outbox.value.find(({ refusal }) => refusal === undefined);
    if (!next || isSending.value || connection.value !== 'live') return;
    isSending.value = true;
    void deliver(next).finally(() => (isSending.value = false));
  });
}
