import { Activity, ArrowUpRight, Ban } from 'lucide-preact';
import { useEffect, useState } from 'preact/hooks';
import { address, api } from '../api/client';
import { follow } from '../api/stream';
import type * as Api from '../api/types';
import { Button } from '../ui/Button';
import { confirm } from '../ui/Form';
import { dotted, literal, size, time } from '../ui/format';
import { Empty, Spinner } from '../ui/Notes';
import { Row, Rows } from '../ui/Rows';

const KEPT = 200;

/** Each connection starts with a look-up or two, which matter only if they were refused. */
const isNews = (line: Api.Traffic, last?: Api.Traffic) =>
  line.kind !== 'lookup' || (line.decision === 'refused' && line.host !== last?.host);

function Line({ computer, line }: { computer: string; line: Api.Traffic }) {
  const { at, kind, host, port, method, path, decision, status, sent, received, note } = line;
  const place = port && port !== 443 ? `${host}:${port}` : host;
  const isRefused = decision === 'refused';
  const what = kind === 'request' ? `${method ?? ''} ${path ?? ''}` : kind;
  const allow = () =>
    confirm(
      `Allow ${place}?`,
      'This computer will be able to send anything there, and not only this.',
      'Allow',
      () => api.post('/computers/{computer}/allow', { computer, body: { host: place } }),
    );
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
          !isRefused && sent + received > 0 && size(sent + received),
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
          setLines((before = []) =>
            isNews(line, before[0]) ? [line, ...before.slice(0, KEPT - 1)] : before,
          );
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
