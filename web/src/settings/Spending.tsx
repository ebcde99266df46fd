import { CalendarDays } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Spent } from '../api/types';
import { to } from '../state/route';
import { count, money } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows, SelectRow } from '../ui/Rows';
import { Screen } from '../ui/Screen';

const PERIODS = [
  { value: '1', label: 'Today' },
  { value: '7', label: '7 days' },
  { value: '30', label: '30 days' },
];

const Shares = ({ title, section, shares }: { title: string; section: string; shares: Spent[] }) =>
  shares.length > 0 && (
    <Rows title={title}>
      {shares.map(({ id, name, requests, cost }) => (
        <Row
          key={id}
          title={name ?? 'Deleted'}
          detail={count(requests, 'request')}
          href={name ? to(section, id) : undefined}
        >
          {money(cost)}
        </Row>
      ))}
    </Rows>
  );

export function Spending() {
  const [days, setDays] = useState('7');
  const spending = useLoad((signal) => api.get('/spending', { query: { days: Number(days) }, signal }), days);
  return (
    <Screen title="Spending" back={to('settings')}>
      <Loaded of={spending}>
        {({ cost, conversations, computers }) => (
          <>
            <p class="total">{money(cost)}</p>
            <Rows note="Reckoned from tokens. Your provider’s bill is what counts.">
              <SelectRow icon={CalendarDays} title="Period" options={PERIODS} value={days} onPick={setDays} />
            </Rows>
            <Shares title="Tasks" section="c" shares={conversations} />
            <Shares title="Computers" section="computers" shares={computers} />
          </>
        )}
      </Loaded>
    </Screen>
  );
}
