import { Activity, ArrowUpRight, Ban } from 'lucide-preact';
import { useEffect, useState } from 'preact/hooks';
import { address, api } from '../api/client';
import { follow } from '../api/stream';
import type * as Api from '../api/types';
import { Button } from '../ui/Button';
import { dotted, literal, size, time } from '../ui/format';
import { Empty, Spinner } from '../ui/Notes';
import { Row, Rows } from '../ui/Rows';
import { toast } from '../ui/Toast';

const KEPT = 200;

function Line({ computer, line }: { computer: string; line: Api.Traffic }) {
  const { at, kind, host, port, method, path, decision, status, sent, received, note } = line;
  const place = port && port !== 443 ? `${host}:${port}` : host;
  const isRefused = decision === 'refused';
  const what = kind === 'request' ? `${method ?? ''} ${path ?? ''}` : kind;
  async function allow() {
    await api.post('/computers/{computer}/allow', { computer, body: { host: place } });
    toast(`Allowed ${place}`);
  }
  return (
    <Row
      icon={isRefused ? Ban : ArrowUpRight}
      isDanger={isRefused}
      title={literal(place)}
      detail={literal(
        dotted(
          time(at),
          what,
          isRefused ? 'refused' : status,
          sent + received > 0 && size(sent + received),
          note,
        ),
      )}
    >
      {isRefused && (
        <Button look="chip" label={`Allow ${place}`} onPress={allow}>
          Allow
        </Button>
      )}
    </Row>
  );
}

/** The newest first, as they happen. */
export function Traffic({ computer }: { computer: string }) {
  const [lines, setLines] = useState<Api.Traffic[]>();
  useEffect(() => {
    let after: number | undefined;
    return follow({
      url: () => address('/computers/{computer}/traffic/events', { computer, query: { after, limit: KEPT } }),
      events: {
        message(line: Api.Traffic) {
          after = line.cursor;
          setLines((before = []) => [line, ...before.slice(0, KEPT - 1)]);
        },
      },
      onLive: (isLive) => setLines((before) => before ?? (isLive ? [] : undefined)),
    });
  }, [computer]);

  if (!lines) return <Spinner />;
  if (lines.length === 0) return <Empty icon={Activity} title="No traffic yet" />;
  return (
    <Rows>
      {lines.map((line) => (
        <Line key={line.cursor} computer={computer} line={line} />
      ))}
    </Rows>
  );
}
