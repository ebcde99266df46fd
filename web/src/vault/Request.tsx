// Where a request's link leads. What is typed here goes to the vault, and past the agent that asked.

import { Link2Off, LockKeyhole } from 'lucide-preact';
import { api } from '../api/client';
import type { VaultRequest } from '../api/types';
import { goBack, redirect, to } from '../state/route';
import { WANTED } from '../tasks/Wanted';
import { Button } from '../ui/Button';
import { Facts } from '../ui/Facts';
import { Field, type Fields, Form } from '../ui/Form';
import { literal, time } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { Screen } from '../ui/Screen';
import { toast } from '../ui/Toast';
import { CardFields, changesIn, LoginFields } from './fields';
import { Import } from './transfer';

const PROMISES = {
  login: 'roost keeps it, and types it only into this site. The agent never sees the password.',
  card: 'roost keeps it, and asks you each time before it is used. The agent never sees it.',
  code: 'roost types it once, only into this site. The agent never sees it.',
  import: 'The file goes straight to your vault. The agent never sees it.',
};

function Asked({ asked }: { asked: VaultRequest }) {
  const { id: request, kind, site, username, reason, expires_at } = asked;
  function leave(news: string) {
    goBack(to());
    toast(news);
  }
  async function give(fields: Fields) {
    const body = kind === 'code' ? { code: fields.text('code') } : changesIn(fields);
    await api.post('/vault/requests/{request}', { request, body });
    leave('Saved. The task goes on.');
  }
  const decline = (
    <Button
      onPress={() => api.delete('/vault/requests/{request}', { request }).then(() => leave('Declined.'))}
    >
      Decline
    </Button>
  );
  return (
    <>
      <div class="destination">
        <LockKeyhole />
        <h2>{site ?? (kind === 'card' ? 'A card' : 'Your passwords')}</h2>
        <small>{PROMISES[kind]}</small>
      </div>
      {reason && <Facts facts={[{ name: 'The agent says', value: literal(reason), isLong: true }]} />}
      {kind === 'import' ? (
        <>
          <Import request={request} onDone={() => redirect(to('vault'))} />
          {decline}
        </>
      ) : (
        <Form action={kind === 'code' ? 'Use it' : 'Save'} onSubmit={give} beside={decline}>
          {kind === 'login' && <LoginFields item={{ username }} />}
          {kind === 'card' && <CardFields />}
          {kind === 'code' && <Field label="Code" name="code" offers="one-time-code" />}
        </Form>
      )}
      <p class="note">This link works once, until {time(expires_at)}.</p>
    </>
  );
}

export function Request({ id }: { id: string }) {
  const loading = useLoad((signal) => api.get('/vault/requests/{request}', { request: id, signal }));
  const kind = loading.data?.kind;
  return (
    <Screen title={kind ? `An agent needs ${WANTED[kind]}` : 'A request'} layout="form">
      {loading.problem?.status === 404 ? (
        <Empty icon={Link2Off} title="This link no longer works">
          It was used, or has expired. The agent can ask again.
        </Empty>
      ) : (
        <Loaded of={loading}>{(asked) => <Asked asked={asked} />}</Loaded>
      )}
    </Screen>
  );
}
