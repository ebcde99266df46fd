import { Bell, BellOff } from 'lucide-preact';
import { api } from '../api/client';
import { HomeScreenGuide } from '../entry/HomeScreen';
import { canPush, needsHomeScreen, turnOffPush, turnOnPush } from '../state/device';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { Screen } from '../ui/Screen';

export function Notifications() {
  const isOn = useLoad(async (signal) =>
    (await api.get('/devices', { signal })).some(({ current, push }) => current && push),
  );
  const frame = { title: 'Notifications', back: to('settings') };
  if (needsHomeScreen) {
    return (
      <Screen {...frame}>
        <p class="muted">On an iPhone or iPad, only an app on the Home Screen gets them.</p>
        <HomeScreenGuide />
      </Screen>
    );
  }
  const toggle = isOn.data ? (
    <>
      <Button onPress={turnOffPush}>Turn off</Button>
      <Button onPress={() => api.post('/push/test')}>Send a test</Button>
    </>
  ) : (
    <Button look="primary" onPress={turnOnPush}>
      Turn on
    </Button>
  );
  return (
    <Screen {...frame} footer={canPush && toggle}>
      <Loaded of={isOn}>
        {(isOn) => (
          <Empty icon={isOn ? Bell : BellOff} title={`${isOn ? 'On' : 'Off'} for this device`}>
            {canPush
              ? 'One comes when a turn ends, and when an agent needs you.'
              : 'They need an HTTPS address, and a browser with Web Push.'}
          </Empty>
        )}
      </Loaded>
    </Screen>
  );
}
