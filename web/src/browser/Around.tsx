// What a browser has around its page, and so no picture shows: the address, tabs, dialogs and pop-up lists.

import { ArrowLeft, ChevronsUpDown, Layers, LockKeyhole, RotateCw, TriangleAlert } from 'lucide-preact';
import { Button, Copyable } from '../ui/Button';
import { Field, Form } from '../ui/Form';
import { literal } from '../ui/format';
import { choose } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import type { Line, Status } from './line';

/** Only the origin: the rest of an address, and a page's title, say whatever the page likes. */
function placeOf(address: string) {
  if (!/^https?:/.test(address)) return 'No site';
  const { protocol, host, origin } = new URL(address);
  return protocol === 'https:' ? host : origin;
}

interface Props {
  line: Line;
  status: Status;
}

export function AddressBar({ line, status: { url, tabs }, isMine }: Props & { isMine: boolean }) {
  const isSite = /^https?:/.test(url);
  const showAddress = () =>
    openSheet(
      'Address',
      isMine ? (
        <Form action="Go" onSubmit={({ text }) => line.input({ type: 'open', url: text('url') })}>
          <Field label="Address" name="url" initial={isSite ? url : ''} placeholder="example.com" />
        </Form>
      ) : (
        <Copyable text={literal(url)} />
      ),
    );
  const chooseTab = () =>
    choose(
      'Tabs',
      tabs.map(({ id, url, title }) => ({ value: String(id), label: placeOf(url), detail: literal(title) })),
      String(tabs.find(({ is_current }) => is_current)?.id),
      (id) => line.input({ type: 'tab', id: Number(id) }),
    );
  return (
    <div class="address-bar">
      {isMine && (
        <Button
          look="quiet"
          icon={ArrowLeft}
          label="Page before"
          onPress={() => line.input({ type: 'back' })}
        />
      )}
      <button type="button" class="address" onClick={showAddress}>
        {isSite && (url.startsWith('https:') ? <LockKeyhole /> : <TriangleAlert class="bad" />)}
        <span>{placeOf(url)}</span>
      </button>
      {isMine && (
        <Button look="quiet" icon={RotateCw} label="Reload" onPress={() => line.input({ type: 'reload' })} />
      )}
      {isMine && tabs.length > 1 && <Button look="quiet" icon={Layers} label="Tabs" onPress={chooseTab} />}
    </div>
  );
}

export function Popups({ line, status: { dialog, choices }, isMine }: Props & { isMine: boolean }) {
  if (dialog) {
    const cancel = dialog.kind !== 'alert' && (
      <Button onPress={() => line.input({ type: 'dialog', accept: false })}>Cancel</Button>
    );
    return (
      <section key={dialog.message} class="popup stack" aria-label="The page’s dialog">
        <small>The page says</small>
        <p>{literal(dialog.message) || 'Leave this page?'}</p>
        {isMine && (
          <Form
            action="OK"
            beside={cancel}
            onSubmit={({ all }) => line.input({ type: 'dialog', accept: true, text: all('text')[0] })}
          >
            {dialog.kind === 'prompt' && <Field label="Your answer" name="text" optional />}
          </Form>
        )}
      </section>
    );
  }
  if (!isMine || !choices) return null;
  const options = choices.map((label, index) => ({ value: String(index), label: literal(label) || '—' }));
  const pick = (index: string) => line.input({ type: 'choose', index: Number(index) });
  return (
    <div class="popup-button">
      <Button look="primary" icon={ChevronsUpDown} onPress={() => choose('Choose', options, '', pick)}>
        Choose from the list
      </Button>
    </div>
  );
}
