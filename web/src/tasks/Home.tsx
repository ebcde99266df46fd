// The list of tasks, sorted by what they want of the user.

import { KeyRound, Monitor, Plus, RefreshCw, Settings, ShieldQuestion, SquareTerminal } from 'lucide-preact';
import { useContext, useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Conversation } from '../api/types';
import { isLasting, STATUSES } from '../conversation/words';
import { outbox } from '../state/outbox';
import { route, to } from '../state/route';
import { connection, conversations } from '../state/session';
import { applyUpdate, update } from '../state/worker';
import { Button } from '../ui/Button';
import { ago, count, dotted, money, plain, repositoryName } from '../ui/format';
import { lazy } from '../ui/lazy';
import { useLoad } from '../ui/load';
import { Empty, Spinner } from '../ui/Notes';
import { Row, Rows } from '../ui/Rows';
import { Offline } from '../ui/Screen';
import { SEARCH_FROM, SearchBox } from '../ui/SearchBox';
import { Assistant } from './Assistant';
import { useRequests } from './useRequests';
import { needsUser, Wants } from './wants';
import './tasks.css';

const Wanted = lazy(async () => (await import('./Wanted')).Wanted);

const GROUPS: [string, Conversation['status'][]][] = [
  ['Needs you', ['needs_you']],
  ['Working', ['working']],
  ['Finished', ['done', 'failed', 'idle']],
];
const AT_ONCE = 50;

function Task({ conversation }: { conversation: Conversation }) {
  const { id, name, status, preview, updated_at, repository, cost } = conversation;
  const unsent = outbox.value.filter((message) => message.conversation === id).length;
  const facts = dotted(
    unsent && `${unsent} unsent`,
    repository && repositoryName(repository),
    cost > 0 && money(cost),
  );
  return (
    <a class="row task" href={to('c', id)} aria-current={route.value[1] === id ? 'page' : undefined}>
      <span class="mark" data-status={status} role="img" aria-label={STATUSES[status]} />
      <span class="row-text">
        <span class="task-top">
          <strong class="clipped">{name}</strong>
          <small>{ago(updated_at)}</small>
        </span>
        {preview && <span class="task-preview">{plain(preview)}</span>}
        {facts && <small class="clipped">{facts}</small>}
      </span>
    </a>
  );
}

function Tasks({ all }: { all: Conversation[] }) {
  const [search, setSearch] = useState('');
  const [limit, setLimit] = useState(AT_ONCE);
  const found = all.filter(({ name, preview, repository }) =>
    dotted(name, preview, repository).toLowerCase().includes(search.toLowerCase()),
  );
  if (all.length === 0) {
    return (
      <Empty icon={SquareTerminal} title="Nothing here yet">
        Hand a coding agent a task. It gets a computer of its own, and goes on when you lock your phone.
      </Empty>
    );
  }
  return (
    <>
      {(all.length >= SEARCH_FROM || search) && (
        <SearchBox label="Search tasks" text={search} onText={setSearch} />
      )}
      {GROUPS.map(([title, statuses]) => {
        const members = found.filter(({ status }) => statuses.includes(status));
        return (
          members.length > 0 && (
            <Rows key={title} title={title}>
              {members.slice(0, limit).map((conversation) => (
                <Task key={conversation.id} conversation={conversation} />
              ))}
              {members.length > limit && <Row title="Show more" onPress={() => setLimit(limit + AT_ONCE)} />}
            </Rows>
          )
        );
      })}
      {found.length === 0 && <p class="note">No task matches.</p>}
    </>
  );
}

export function Home() {
  const all = conversations.value;
  const waiting = all?.filter(({ status }) => status === 'needs_you').length;
  const requests = useRequests(waiting).data?.length ?? 0;
  const wants = useContext(Wants);
  const leases = wants.leases.filter(needsUser);
  const isWanted = wants.requests.length + leases.length > 0;
  const lacksModel = useLoad((signal) => api.get('/agents', { signal })).data?.every(({ ready }) => !ready);
  return (
    <div class="screen home">
      <div class="screen-head">
        <img src="/icons/icon.svg" alt="" width={32} height={32} />
        <h1>roost</h1>
      </div>
      <Offline />
      <div class="scroller" data-stale={connection.value === 'offline'}>
        <div class="column stack">
          {(update.value !== null || lacksModel === true || requests > 0 || isWanted) && (
            <div class="rows calls">
              {update.value && (
                <Row
                  icon={RefreshCw}
                  title="A new version is ready"
                  detail="Tap to reload"
                  onPress={applyUpdate}
                />
              )}
              {lacksModel && (
                <Row
                  icon={KeyRound}
                  title="Set a model"
                  detail="Agents need one to work"
                  href={to('settings', 'models')}
                />
              )}
              {requests > 0 && (
                <Row
                  icon={ShieldQuestion}
                  title={`${count(requests, 'request')} to answer`}
                  href={to('requests')}
                />
              )}
              {isWanted && <Wanted requests={wants.requests} leases={leases} />}
            </div>
          )}
          <Assistant conversation={all?.find(isLasting)} />
          {all ? <Tasks all={all.filter((task) => !isLasting(task))} /> : <Spinner />}
        </div>
      </div>
      <nav class="screen-foot" aria-label="Sections">
        <div class="column actions">
          <Button icon={Settings} label="Settings" href={to('settings')} />
          <Button icon={Monitor} label="Computers" href={to('computers')} />
          <Button look="primary" icon={Plus} href={to('new')}>
            New task
          </Button>
        </div>
      </nav>
    </div>
  );
}
