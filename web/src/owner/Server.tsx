// The owner's page: how busy the machines are, what models cost, and the state of each node.

import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Node, Overview } from '../api/types';
import { useProfile } from '../people/useProfile';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { dotted, money, size } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { isHeard, Nodes } from './Nodes';
import { Plot } from './Plot';
import './owner.css';

const PERIODS = { '1 hour': 1, '24 hours': 24, '7 days': 7 * 24, '30 days': 30 * 24 };
const NODES_MS = 5000;
const PLOTS_MS = 30_000;

const sum = (numbers: number[]) => numbers.reduce((all, one) => all + one, 0);
const rounded = (value: number) => String(+value.toFixed(2));

function Plots({ overview: { step, points }, nodes }: { overview: Overview; nodes: Node[] }) {
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;
  const of = (measure: keyof typeof last) => ({
    from: first.at,
    step,
    values: points.map((point) => point[measure]),
  });
  const capacity = (measure: 'cpus' | 'memory') => sum(nodes.filter(isHeard).map((node) => node[measure]));
  const [cpus, memory] = [capacity('cpus'), capacity('memory')];
  const cost = of('cost');
  return (
    <div class="plots">
      <Plot
        title="CPUs"
        {...of('cpus')}
        ceiling={cpus}
        write={rounded}
        summary={`${rounded(last.cpus)} of ${cpus} busy`}
      />
      <Plot
        title="Memory"
        {...of('memory')}
        ceiling={memory}
        write={size}
        summary={`${size(last.memory)} of ${size(memory)}`}
      />
      <Plot
        title="Computers"
        {...of('running')}
        ceiling={4}
        write={(running) => `${running} running`}
        summary={dotted(`${last.running} running`, `${last.asleep} asleep`)}
      />
      <Plot
        title="Models"
        {...cost}
        ceiling={0.01}
        write={money}
        summary={`${money(sum(cost.values))} in all`}
        hasBars
      />
    </div>
  );
}

export function Server() {
  const [hours, setHours] = useState(24);
  const overview = useLoad((signal) => api.get('/overview', { query: { hours }, signal }), hours, PLOTS_MS);
  const nodes = useLoad((signal) => api.get('/nodes', { signal }), null, NODES_MS);
  const fleet = useLoad((signal) => api.get('/fleet', { signal })).data;
  const isOwner = useProfile().data?.is_owner === true;
  const spenders = overview.data?.spenders ?? [];
  return (
    <Screen
      title="Load, cost and nodes"
      subtitle={fleet && `Led by ${fleet.leader}`}
      back={to('settings')}
      layout="wide"
    >
      <nav class="chips" aria-label="Period">
        {Object.entries(PERIODS).map(([label, length]) => (
          <Button key={label} look="chip" isChosen={length === hours} onPress={() => setHours(length)}>
            {label}
          </Button>
        ))}
      </nav>
      <Loaded of={nodes}>
        {(nodes) => (
          <>
            <Loaded of={overview}>{(overview) => <Plots overview={overview} nodes={nodes} />}</Loaded>
            <Nodes nodes={nodes} isFleet={Boolean(fleet)} isOwner={isOwner} />
          </>
        )}
      </Loaded>
      {spenders.length > 0 && (
        <Rows title="Spent on models" note="By whole days in UTC, and reckoned from tokens.">
          {spenders.map(({ id, name, cost }) => (
            <Row key={id} title={name} href={to('settings', 'people', id)}>
              {money(cost)}
            </Row>
          ))}
        </Rows>
      )}
    </Screen>
  );
}
