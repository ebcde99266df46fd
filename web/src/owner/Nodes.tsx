import { LogOut, Play, Plus, Trash2 } from 'lucide-preact';
import { api } from '../api/client';
import type { Node } from '../api/types';
import { Copyable } from '../ui/Button';
import { Facts } from '../ui/Facts';
import { confirm } from '../ui/Form';
import { count, dotted, moment, sentence, size, time } from '../ui/format';
import { useFirst } from '../ui/pages';
import { Row, Rows } from '../ui/Rows';
import { openSheet, thenClose } from '../ui/Sheet';
import '../ui/state.css';

/** Those that need looking at come first. */
const STATES: Record<Node['state'], string> = {
  lost: 'Its lease has ended. Its computers have stopped, and can start elsewhere.',
  away: 'It does not answer. Its computers may still be running.',
  draining: 'Its computers are moving to other nodes.',
  ready: 'It takes computers.',
  drained: 'It holds nothing that is needed, and gets nothing new.',
};
const rank = ({ state }: Node) => Object.keys(STATES).indexOf(state);

export const isHeard = ({ state }: Node) => state !== 'away' && state !== 'lost';

interface Powers {
  isFleet: boolean;
  isOwner: boolean;
}

function show(node: Node, { isFleet, isOwner }: Powers) {
  const { id, name, state, note } = node;
  const facts = {
    State: STATES[state],
    'Held up by': note && sentence(note),
    Computers: `${node.running} of ${node.computers} running`,
    Memory: `${size(node.free_memory)} of ${size(node.memory)} free`,
    CPUs: String(node.cpus),
    Backend: node.backend,
    Version: node.version,
    'Last heard': moment(node.seen_at),
  };
  const drain = () =>
    confirm(
      `Drain ${name}?`,
      'Its computers move to other nodes. Its leased browsers and image builds end.',
      'Drain',
      () => api.post('/nodes/{node}/drain', { node: id }),
    );
  const resume = () => thenClose(() => api.post('/nodes/{node}/resume', { node: id }));
  const remove = () =>
    confirm(
      `Remove ${name}?`,
      'It is turned away from now on, and needs a new token to join again.',
      'Remove',
      () => api.delete('/nodes/{node}', { node: id }),
    );
  openSheet(
    name,
    <>
      <Facts facts={Object.entries(facts).flatMap(([name, value]) => (value ? { name, value } : []))} />
      {isFleet && (
        <Rows>
          {state === 'ready' && <Row icon={LogOut} title="Drain" onPress={drain} />}
          {state.startsWith('drain') && <Row icon={Play} title="Take computers again" onPress={resume} />}
          {isOwner && (state === 'drained' || state === 'lost') && (
            <Row icon={Trash2} title="Remove" isDanger onPress={remove} />
          )}
        </Rows>
      )}
    </>,
  );
}

async function offerToken() {
  const { command, expires_at } = await api.post('/nodes/tokens', { body: {} });
  openSheet(
    'Add a node',
    <>
      <p class="muted">
        Run this there by {time(expires_at)}. Keep it secret: a node can read the computers that it is given.
      </p>
      <Copyable text={command} />
    </>,
  );
}

export function Nodes({ nodes, ...powers }: { nodes: Node[] } & Powers) {
  const [shown, more] = useFirst([...nodes].sort((a, b) => rank(a) - rank(b)));
  return (
    <Rows title={count(nodes.length, 'node')}>
      {shown.map((node) => (
        <Row
          key={node.id}
          title={node.name}
          detail={
            isHeard(node)
              ? dotted(`${node.running} running`, `${size(node.free_memory)} free`)
              : `Last heard: ${moment(node.seen_at)}`
          }
          onPress={() => show(node, powers)}
        >
          <span class="state" data-state={node.state === 'ready' ? 'running' : isHeard(node) ? '' : 'failed'}>
            {sentence(node.state)}
          </span>
        </Row>
      ))}
      {more}
      {powers.isFleet && powers.isOwner && <Row icon={Plus} title="Add a node" onPress={offerToken} />}
    </Rows>
  );
}
