import { AppWindow, Hand, LockKeyhole } from 'lucide-preact';
import type { Lease, VaultRequest } from '../api/types';
import { to } from '../state/route';
import { dotted, literal } from '../ui/format';
import { Row } from '../ui/Rows';
import { needsUser } from './wants';

export const WANTED = { login: 'a login', card: 'a card', code: 'a code', import: 'your passwords' };

export function leaseState({ state, asks, is_taken_over }: Lease) {
  if (state !== 'active') return { queued: 'Waits its turn', starting: 'Starting', ending: 'Saving' }[state];
  return is_taken_over ? 'You have it' : asks ? 'Needs you' : 'Live';
}

export const leaseName = ({ is_by_hand, sites }: Lease) =>
  is_by_hand ? 'Your own browser' : sites.length > 0 ? `A browser at ${sites.join(', ')}` : 'A browser';

export const LeaseRow = ({ lease }: { lease: Lease }) => (
  <Row
    icon={needsUser(lease) ? Hand : AppWindow}
    title={leaseName(lease)}
    detail={dotted(
      leaseState(lease),
      !lease.is_by_hand && literal(lease.holder),
      lease.profile !== 'default' && lease.profile,
    )}
    href={to('browser', 'leases', lease.id)}
  />
);

export const Wanted = ({ requests, leases }: { requests: VaultRequest[]; leases: Lease[] }) => (
  <>
    {requests.map(({ id, kind, site }) => (
      <Row
        key={id}
        icon={LockKeyhole}
        title={`An agent needs ${WANTED[kind]}`}
        detail={site}
        href={to('vault', 'requests', id)}
      />
    ))}
    {leases.map((lease) => (
      <LeaseRow key={lease.id} lease={lease} />
    ))}
  </>
);
