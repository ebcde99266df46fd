import { Smartphone } from 'lucide-preact';
import { api, isRefused } from '../api/client';
import type { Device } from '../api/types';
import { Copyable } from '../ui/Button';
import { date, dotted, time } from '../ui/format';
import { Row } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import { ListPage, Remove } from './ListPage';
import { QrCode } from './QrCode';

export function showPairing({ url, code, expires_at }: { url: string; code: string; expires_at: number }) {
  openSheet(
    'Pair a device',
    <>
      <QrCode text={url} />
      <p class="muted">
        Scan this, or open {new URL(url).host} there and type the code. It works once, until{' '}
        {time(expires_at)}.
      </p>
      <Copyable text={code} />
    </>,
  );
}

async function revoke({ id, current }: Device) {
  await api.delete('/devices/{device}', { device: id });
  if (current) isRefused.value = true;
}

export const Devices = () => (
  <ListPage
    title="Devices"
    icon={Smartphone}
    about="A paired device can do all that you can."
    load={(signal) => api.get('/devices', { signal })}
    add={{ label: 'Pair a device', onPress: () => api.post('/pairings').then(showPairing) }}
  >
    {(device) => (
      <Row
        key={device.id}
        title={device.name}
        detail={dotted(
          device.current ? 'This device' : `Seen ${date(device.seen_at)}`,
          device.push && 'gets notifications',
        )}
      >
        <Remove
          name={device.name}
          verb="Revoke"
          consequence="It is signed out at once."
          onConfirm={() => revoke(device)}
        />
      </Row>
    )}
  </ListPage>
);
