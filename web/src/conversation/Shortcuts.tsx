import { AlarmClock, AppWindow, Brain, FileDiff, Globe, Monitor, Plug, ShieldCheck } from 'lucide-preact';
import { api } from '../api/client';
import type { Conversation } from '../api/types';
import { openPorts } from '../computer/open';
import { to } from '../state/route';
import { remember } from '../state/session';
import { Button } from '../ui/Button';
import { choose } from '../ui/Rows';
import { MODES } from './words';

export function TaskShortcuts({ conversation: { id, computer, mode } }: { conversation: Conversation }) {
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

export const AssistantShortcuts = () => (
  <nav class="chips" aria-label="The assistant">
    <Button look="chip" icon={Brain} href={to('memory')}>
      Memory
    </Button>
    <Button look="chip" icon={AppWindow} href={to('browser')}>
      Browsers
    </Button>
    <Button look="chip" icon={AlarmClock} href={to('settings', 'schedules')}>
      Schedules
    </Button>
    <Button look="chip" icon={Plug} href={to('settings', 'connections')}>
      Connections
    </Button>
  </nav>
);
