import { KeyRound } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Key, Scope } from '../api/types';
import { useProfile } from '../people/useProfile';
import { Copyable } from '../ui/Button';
import { Choices, Field, type Fields, Form } from '../ui/Form';
import { date, day, dotted, sentence } from '../ui/format';
import { Row } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import { ListPage, Remove } from './ListPage';

const SCOPES: Record<Scope, string> = {
  computers: 'Their files, commands, images, hosts and secrets',
  sandboxes: 'E2B’s API',
  chat: 'Conversations, approvals and schedules',
  memory: 'Notes and observations',
  tools: 'MCP, connections and permissions',
  browser: 'Leases and profiles',
  vault: 'Logins and cards',
  account: 'Your profile, spending and feedback',
  metrics: 'Load, cost and nodes',
  admin: 'Users, models and routes',
};
const FOR_ADMINS = ['metrics', 'admin'];

const REACHES = [
  { value: 'all', label: 'All that you can' },
  { value: 'some', label: 'Only some of it' },
];
const READS = [{ value: 'yes', label: 'It can only read' }];

function NewKey() {
  const [reach, setReach] = useState('all');
  const isMember = useProfile().data?.role === 'member';
  const scopes = Object.entries(SCOPES)
    .filter(([scope]) => !isMember || !FOR_ADMINS.includes(scope))
    .map(([value, detail]) => ({ value, label: sentence(value), detail }));
  async function submit({ text, all }: Fields) {
    const body = {
      label: text('label'),
      scopes: reach === 'all' ? null : (all('scopes') as Scope[]),
      read_only: text('reads') !== '',
      expires_at: text('days') ? Math.round(Date.now() / 1000 + Number(text('days')) * 86_400) : null,
    };
    const { key } = await api.post('/keys', { body });
    openSheet(
      'Your new key',
      <>
        <p class="muted">Copy it now. It is not shown again.</p>
        <Copyable text={key} />
      </>,
    );
  }
  return (
    <Form action="Create" onSubmit={submit}>
      <Field label="What is it for?" name="label" prose />
      <Choices
        label="What can it reach?"
        name="reach"
        options={REACHES}
        initial={['all']}
        onPick={setReach}
      />
      {reach === 'some' && <Choices label="Scopes" name="scopes" options={scopes} multiple />}
      <Choices label="" name="reads" options={READS} multiple />
      <Field label="Days until it expires" name="days" type="number" placeholder="Never" optional />
    </Form>
  );
}

function detailOf({ scopes, read_only, expires_at, created_at }: Key) {
  const end = expires_at && (expires_at < Date.now() / 1000 ? 'Expired' : `Ends ${day(expires_at)}`);
  return dotted(scopes?.map(sentence).join(', '), read_only && 'Only reads', `Made ${date(created_at)}`, end);
}

export const Keys = () => (
  <ListPage
    title="API keys"
    icon={KeyRound}
    about="For the command line on another machine, and for your own programs."
    load={(signal) => api.get('/keys', { signal })}
    add={{ label: 'New key', onPress: () => openSheet('New API key', <NewKey />) }}
  >
    {(key) => (
      <Row key={key.id} title={key.label} detail={detailOf(key)}>
        <Remove
          name={key.label}
          verb="Revoke"
          consequence="Whatever uses it is refused from now on."
          onConfirm={() => api.delete('/keys/{key}', { key: key.id })}
        />
      </Row>
    )}
  </ListPage>
);
