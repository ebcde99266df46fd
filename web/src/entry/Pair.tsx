import type { ComponentChildren } from 'preact';
import { api } from '../api/client';
import { deviceName } from '../state/device';
import { redirect, to } from '../state/route';
import { admit, isPaired } from '../state/session';
import { Button } from '../ui/Button';
import { Field, type Fields, Form } from '../ui/Form';
import './entry.css';

export function Greeting({
  title,
  lead,
  children,
}: {
  title: string;
  lead: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <main class="greeting scroller">
      <div class="column">
        <div class="greeting-top">
          <img src="/icons/icon.svg" alt="" width={72} height={72} />
          <h1>{title}</h1>
          <p class="muted">{lead}</p>
        </div>
        <div class="stack">{children}</div>
      </div>
    </main>
  );
}

/** A link pairs only on a tap, so that whatever previews it does not use it up. */
export function Pair({ secret }: { secret?: string }) {
  async function pair({ text }: Fields) {
    await api.post('/pair', { body: { code: secret ?? text('code'), name: text('name') } });
    redirect(to('welcome'));
    admit();
  }

  if (isPaired.value) {
    return (
      <Greeting title="Already paired" lead="The link was not used, so another device can still have it.">
        <Button look="primary" onPress={() => redirect(to())}>
          Open roost
        </Button>
      </Greeting>
    );
  }
  const how = (
    <>
      Run <code>roost pair</code> on your server, or choose Devices in the settings of a paired device. Then
      scan the QR code, or type the code here.
    </>
  );
  return (
    <Greeting
      title="Pair this device"
      lead={secret ? 'It will be able to do all that you can on this server.' : how}
    >
      <Form key={secret} action="Pair" onSubmit={pair}>
        {!secret && <Field label="Code" name="code" placeholder="XXXX-XXXX" />}
        <Field label="Name of this device" name="name" initial={deviceName()} prose />
      </Form>
      {secret && (
        <Button look="quiet" onPress={() => redirect(to())}>
          Type a code instead
        </Button>
      )}
    </Greeting>
  );
}
