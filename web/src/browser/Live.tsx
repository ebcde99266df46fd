// A leased browser as it is now. Its user can take it from the agent, and hand it back.

import { AppWindow, Clock, Ellipsis, Hand, MessageSquareText, Power, ZoomIn } from 'lucide-preact';
import { useEffect, useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Lease } from '../api/types';
import { Key } from '../computer/Keys';
import { useTypist } from '../computer/typist';
import { hasKeyboard } from '../state/device';
import { goBack, to } from '../state/route';
import { connection } from '../state/session';
import { leaseName, leaseState } from '../tasks/Wanted';
import { Button } from '../ui/Button';
import { confirm } from '../ui/Form';
import { dotted, literal, sentence, time } from '../ui/format';
import { Empty } from '../ui/Notes';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { openSheet, thenClose } from '../ui/Sheet';
import { AddressBar, Popups } from './Around';
import { Asked } from './Asked';
import { Line } from './line';
import { Stage } from './Stage';
import './browser.css';

function openMenu({ id: lease, conversation, expires_at, writes }: Lease) {
  const end = () =>
    confirm(
      'Close this browser?',
      `${writes ? 'Its logins are saved first.' : 'It saves no logins.'} An agent that uses it is told.`,
      'Close it',
      () => api.delete('/browser/leases/{lease}', { lease }),
    );
  openSheet(
    'This browser',
    <Rows>
      {conversation && <Row icon={MessageSquareText} title="Its conversation" href={to('c', conversation)} />}
      {expires_at && (
        <Row
          icon={Clock}
          title="Keep it for half an hour"
          detail={`It closes at ${time(expires_at)}`}
          onPress={() => thenClose(() => api.post('/browser/leases/{lease}/extend', { lease }))}
        />
      )}
      <Row icon={Power} title="Close it" isDanger onPress={end} />
    </Rows>,
  );
}

/** A hidden page holds no line, since a viewer makes the browser draw. One gone silent would look live. */
function useLine(id: string) {
  const [line] = useState(() => new Line(id));
  const isOffline = connection.value === 'offline';
  useEffect(() => {
    const follow = () => (document.hidden || isOffline ? line.disconnect() : line.connect());
    follow();
    document.addEventListener('visibilitychange', follow);
    return () => {
      document.removeEventListener('visibilitychange', follow);
      line.disconnect();
    };
  }, [line, isOffline]);
  return line;
}

/** The browser runs on Linux, where Command is Control. */
const combination = (key: string, event?: KeyboardEvent) =>
  [(event?.ctrlKey === true || event?.metaKey) && 'Control', event?.shiftKey && 'Shift', key]
    .filter(Boolean)
    .join('+');

function Shown({ line }: { line: Line }) {
  const [lease, status, isLive] = [line.lease.value, line.status.value, line.isLive.value];
  const isMine = lease?.is_taken_over === true;
  const [isZoomed, setZoomed] = useState(false);
  const typist = useTypist({
    press: (key, event) => line.input({ type: 'key', key: combination(key, event) }),
    write: (text) => line.write(text),
    takes: ({ key, ctrlKey, metaKey, altKey }) =>
      (ctrlKey || metaKey) && !altKey && /^(a|z|Backspace)$/.test(key),
  });
  function onPress() {
    if (hasKeyboard) typist.focus();
    typist.forget();
  }
  // An open dialog stops the pictures, and must not keep the user from answering it.
  const isReady = lease?.state === 'active' && (isLive || Boolean(status?.dialog));
  return (
    <>
      {status && <AddressBar line={line} status={status} isMine={isMine} />}
      {lease?.asks && (
        <p class="asks" role="status" tabIndex={0}>
          <strong>The agent asks:</strong> {literal(lease.asks)}
        </p>
      )}
      <Stage line={line} isMine={isMine} isZoomed={isZoomed} onPress={onPress}>
        {isMine && typist.field}
        {status && <Popups line={line} status={status} isMine={isMine} />}
      </Stage>
      <div class="screen-foot">
        {lease?.conversation && !isMine && <Asked lease={lease} conversation={lease.conversation} />}
        <div class="column keys">
          {isMine ? (
            <>
              <Key onPress={() => typist.press('Tab')}>Tab</Key>
              <Key onPress={() => typist.press('Enter')}>Enter</Key>
              {typist.toggle}
              <Button look="primary" disabled={!isReady} onPress={() => line.order('hand_back')}>
                {lease.is_by_hand ? 'Save and close' : 'Hand back'}
              </Button>
            </>
          ) : (
            <>
              <Key label="Zoom" isDown={isZoomed} onPress={() => setZoomed(!isZoomed)}>
                <ZoomIn />
              </Key>
              <Button look="primary" icon={Hand} disabled={!isReady} onPress={() => line.order('take_over')}>
                Take over
              </Button>
            </>
          )}
        </div>
      </div>
    </>
  );
}

const stateOf = (lease: Lease) =>
  dotted(
    leaseState(lease),
    lease.is_taken_over && 'no agent can look',
    lease.state === 'active' && !lease.writes && 'saves no logins',
  );

export function Live({ id }: { id: string }) {
  const line = useLine(id);
  const [lease, ended] = [line.lease.value, line.ended.value];
  const back = to('browser');
  if (ended !== undefined) {
    return (
      <Screen
        title="Browser"
        back={back}
        footer={
          <Button look="primary" onPress={() => goBack(back)}>
            Done
          </Button>
        }
      >
        <Empty icon={AppWindow} title="This browser is closed">
          {literal(sentence(ended))}
        </Empty>
      </Screen>
    );
  }
  return (
    <Screen
      title={lease ? leaseName(lease) : 'Browser'}
      subtitle={lease && stateOf(lease)}
      back={back}
      menu={lease && <Button look="quiet" icon={Ellipsis} label="More" onPress={() => openMenu(lease)} />}
      layout="fill"
    >
      <Shown line={line} />
    </Screen>
  );
}
