import { api } from '../api/client';
import type { Lease } from '../api/types';
import { isAssistant } from '../conversation/words';
import { RequestCard } from '../tasks/Requests';
import { isLeaseOf } from '../tasks/wants';
import { useLoad } from '../ui/load';

const POLL_MS = 2000;

/** What the lease's own agent waits to be allowed. Another's payment would seem to be for the page on show. */
export function Asked({ lease, conversation }: { lease: Lease; conversation: string }) {
  async function load(signal: AbortSignal) {
    const requests = await api.get('/requests', { signal });
    if (requests.length === 0) return undefined;
    const top = await api.get('/conversations/{conversation}', { conversation, signal });
    const agents = isAssistant(top)
      ? await api.get('/conversations/{conversation}/tasks', { conversation, signal })
      : [top];
    return requests.find(({ computer }) =>
      agents.some((agent) => agent.computer === computer && isLeaseOf(agent, lease)),
    );
  }
  const request = useLoad(load, null, POLL_MS).data;
  return request ? (
    <div class="column asked" aria-live="polite">
      <RequestCard key={request.id} request={request} />
    </div>
  ) : null;
}
