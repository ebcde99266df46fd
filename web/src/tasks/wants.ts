import { createContext } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { Conversation, Lease, VaultRequest } from '../api/types';
import { isAssistant, isRunning } from '../conversation/words';
import { conversations } from '../state/session';
import { useLoad } from '../ui/load';

const NONE = { requests: [] as VaultRequest[], leases: [] as Lease[] };

/** The browsers that are in use, and what agents lack in the vault. */
export const Wants = createContext(NONE);

export const needsUser = ({ asks, is_taken_over }: Lease) => Boolean(asks) || is_taken_over;

/** A task agent's lease names the assistant's conversation, and the task as its holder. */
export const isLeaseOf = ({ id, parent, name }: Conversation, { conversation, holder }: Lease) =>
  parent ? parent === conversation && name.startsWith(`${holder} (`) : id === conversation;

/** No stream tells of these, so they are asked for while the assistant works or a browser is open. */
export function useWants() {
  const own = conversations.value?.filter(isAssistant) ?? [];
  const [isBrowsing, setBrowsing] = useState(false);
  async function load(signal: AbortSignal) {
    const [requests, leases] = await Promise.all([
      api.get('/vault/requests', { signal }),
      api.get('/browser/leases', { signal }),
    ]);
    setBrowsing(leases.length > 0);
    return { requests, leases };
  }
  const key = own.map((one) => (isRunning(one) ? one.status : one.last_seq)).join();
  return useLoad(load, key, isBrowsing || own.some(isRunning) ? 2000 : undefined).data ?? NONE;
}
