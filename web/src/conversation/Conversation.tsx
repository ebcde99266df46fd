import { Ellipsis } from 'lucide-preact';
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type * as Api from '../api/types';
import { Workspace } from '../markdown/Link';
import { Log } from '../state/log';
import { to } from '../state/route';
import { dismissNotifications } from '../state/worker';
import { Button } from '../ui/Button';
import { dotted, money, repositoryName } from '../ui/format';
import { Spinner } from '../ui/Notes';
import { Missing, Screen } from '../ui/Screen';
import { Dock } from './Dock';
import { openMenu } from './menu';
import { timeline } from './timeline';
import { Transcript } from './Transcript';
import { useConversation } from './useConversation';
import { STATUSES } from './words';
import './conversation.css';

function Opened({ conversation, log }: { conversation: Api.Conversation; log: Log }) {
  const { id, name, status, computer, folder, repository, cost } = conversation;
  const entries = log.entries.value;
  const shown = useMemo(() => timeline(entries ?? []), [entries]);
  const workspace = useMemo(() => ({ computer, folder }), [computer, folder]);
  useEffect(() => void dismissNotifications(to('c', id)).catch(console.warn), [id, status]);

  return (
    <Screen
      title={name}
      subtitle={dotted(STATUSES[status], cost > 0 && money(cost), repository && repositoryName(repository))}
      menu={<Button look="quiet" icon={Ellipsis} label="More" onPress={() => openMenu(conversation)} />}
      layout="fill"
    >
      <Workspace.Provider value={workspace}>
        <Transcript conversation={conversation} log={log} shown={shown} />
        <Dock conversation={conversation} shown={shown} />
      </Workspace.Provider>
    </Screen>
  );
}

export function Conversation({ id }: { id: string }) {
  const [log] = useState(() => new Log(id));
  useLayoutEffect(() => log.open(), [log]);
  const { conversation, isGone } = useConversation(id);
  if (conversation) return <Opened conversation={conversation} log={log} />;
  return isGone ? (
    <Missing what="task" />
  ) : (
    <Screen title="Task">
      <Spinner />
    </Screen>
  );
}
