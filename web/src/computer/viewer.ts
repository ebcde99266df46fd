// A desktop's screen, by VNC over the API's WebSocket. The guest gets keys and the pointer, and has no way to
// the clipboard.

import RFB from '@novnc/novnc';
import { signal } from '@preact/signals';
import { Problem, socketAddress } from '../api/client';

/** X11's numbers for keys, by the browser's names. */
const KEYSYMS: Partial<Record<string, number>> = {
  Backspace: 0xff08,
  Tab: 0xff09,
  Enter: 0xff0d,
  Escape: 0xff1b,
  Home: 0xff50,
  ArrowLeft: 0xff51,
  ArrowUp: 0xff52,
  ArrowRight: 0xff53,
  ArrowDown: 0xff54,
  PageUp: 0xff55,
  PageDown: 0xff56,
  End: 0xff57,
  Delete: 0xffff,
};

export const CONTROL = 0xffe3;
export const ALT = 0xffe9;

function keysymOf(key: string) {
  const point = key.codePointAt(0) ?? 0;
  return KEYSYMS[key] ?? (point < 0x100 ? point : 0x1000000 + point);
}

export class Viewer {
  readonly isConnected = signal(false);
  readonly ended = signal<Problem | undefined>(undefined);
  /** Whether it is at its own size, and is moved by a drag, or fits the window. */
  readonly isZoomed = signal(false);
  /** The modifiers that go with the next key. */
  readonly held = signal<number[]>([]);
  private rfb?: RFB;

  constructor(private readonly computer: string) {}

  connect(box: HTMLElement) {
    this.disconnect();
    this.ended.value = undefined;
    const url = socketAddress('/computers/{computer}/screen', { computer: this.computer });
    const rfb = (this.rfb = new RFB(box, url));
    rfb.background = 'none';
    this.zoom(this.isZoomed.value);
    const on = (event: string, act: () => void) =>
      rfb.addEventListener(event, () => this.rfb === rfb && act());
    on('connect', () => {
      this.isConnected.value = true;
      rfb.focus();
    });
    on('credentialsrequired', () => this.end('the screen asks for a password'));
    on('disconnect', () => {
      this.rfb = undefined;
      this.end(this.isConnected.value ? 'the connection was lost' : 'the screen does not answer');
    });
  }

  disconnect() {
    const rfb = this.rfb;
    this.rfb = undefined;
    this.isConnected.value = false;
    rfb?.disconnect();
  }

  end(why: string) {
    this.disconnect();
    this.ended.value = new Problem(why);
  }

  zoom(isZoomed: boolean) {
    this.isZoomed.value = isZoomed;
    if (!this.rfb) return;
    this.rfb.scaleViewport = !isZoomed;
    this.rfb.clipViewport = this.rfb.dragViewport = isZoomed;
  }

  /** A tap on the screen would otherwise take the focus, and the phone's keyboard would close. */
  leaveFocus(leaves: boolean) {
    if (this.rfb) this.rfb.focusOnClick = !leaves;
  }

  hold(modifier: number) {
    const others = this.held.value.filter((other) => other !== modifier);
    this.held.value = others.length < this.held.value.length ? others : [...others, modifier];
  }

  /** `key` is a character, or is named in KEYSYMS. */
  press(key: string) {
    for (const modifier of this.held.value) this.rfb?.sendKey(modifier, null, true);
    this.rfb?.sendKey(keysymOf(key), null);
    for (const modifier of this.held.value) this.rfb?.sendKey(modifier, null, false);
    this.held.value = [];
  }
}
