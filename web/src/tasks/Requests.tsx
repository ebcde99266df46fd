// What computers ask for: a host, or more to spend.

import { CircleCheck } from 'lucide-preact';
import { api, impatient } from '../api/client';
import type { Answer, Ask, OpenRequest } from '../api/types';
import { Button, useSettled } from '../ui/Button';
import { money } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { Screen } from '../ui/Screen';

/** A computer without a conversation can ask too, and no stream tells of that. */
export const useRequests = (key?: unknown) =>
  useLoad((signal) => api.get('/requests', { signal }), key, 10_000);

export function askWords(ask: Ask) {
  if (ask.kind === 'host') {
    return { subject: ask.rule, why: 'is not allowed to reach it yet', once: 'Once', always: 'Always' };
  }
  const why = `has spent ${money(ask.spent)} today, and is paused`;
  return { subject: `${money(ask.more)} more`, why, once: 'Today', always: 'Every day' };
}

export function RequestCard({ request: { id, ask, computer_name } }: { request: OpenRequest }) {
  const { subject, why, once, always } = askWords(ask);
  const isSettled = useSettled();
  const answering = (answer: Answer) => ({
    disabled: !isSettled,
    onPress: () => api.post('/requests/{request}', { request: id, body: { answer }, signal: impatient() }),
  });
  return (
    <section class="ask" aria-label={`Request for ${subject}`}>
      <div class="ask-body">
        <h2>Allow {subject}?</h2>
        <small>
          The computer {computer_name} {why}.
        </small>
      </div>
      <div class="actions">
        <Button {...answering('no')}>No</Button>
        <Button {...answering('always')}>{always}</Button>
        <Button {...answering('once')} look="primary">
          {once}
        </Button>
      </div>
    </section>
  );
}

export function Requests() {
  const loading = useRequests();
  return (
    <Screen title="Requests" layout={loading.data?.length ? 'form' : 'column'}>
      <Loaded of={loading}>
        {(requests) =>
          requests.length === 0 ? (
            <Empty icon={CircleCheck} title="Nothing is waiting">
              When a computer wants a new host, or more to spend, it asks here.
            </Empty>
          ) : (
            requests.map((request) => <RequestCard key={request.id} request={request} />)
          )
        }
      </Loaded>
    </Screen>
  );
}
