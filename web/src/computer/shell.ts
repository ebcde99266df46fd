// A login shell over the API's WebSocket. It is left running when the screen closes or the phone locks,
// and found again with its recent output.

import { Problem, socketAddress } from '../api/client';
import { stored } from '../state/stored';

export interface Size {
  columns: number;
  rows: number;
}

export interface Display {
  size: () => Size;
  /** Comes before any output, which may be a replay. */
  onStart: () => void;
  onOutput: (bytes: Uint8Array) => void;
  onEnd: (why: Problem) => void;
}

type FromServer =
  | { started: { process: string } }
  | { exit: { code: number } }
  | { error: { kind: string; message: string; hint?: string } };

/** The server takes no message over 64 KiB. */
const CHUNK = 16 << 10;

export class Shell {
  private socket?: WebSocket;
  private readonly process;

  constructor(
    private readonly computer: string,
    private readonly display: Display,
  ) {
    this.process = stored(`shell/${computer}`, '');
  }

  attach() {
    this.detach();
    const url = socketAddress('/computers/{computer}/exec', { computer: this.computer });
    const socket = (this.socket = new WebSocket(url));
    socket.binaryType = 'arraybuffer';
    const known = this.process.value;
    const start = {
      argv: ['/bin/sh', '-c', 'exec "$SHELL" -l'],
      env: { TERM: 'xterm-256color' },
      terminal: this.display.size(),
    };
    socket.onopen = () => this.tell(known ? { attach: known } : { start });
    socket.onclose = () => this.lose();
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data === 'string') this.hear(JSON.parse(data) as FromServer, known !== '');
      else this.display.onOutput(new Uint8Array(data, 1));
    };
  }

  detach() {
    this.tell('detach');
    if (this.socket) this.socket.onopen = this.socket.onclose = this.socket.onmessage = null;
    this.socket?.close();
    this.socket = undefined;
  }

  lose() {
    this.end(new Problem('the connection was lost'));
  }

  type(text: string) {
    const bytes = new TextEncoder().encode(text);
    for (let at = 0; at < bytes.length; at += CHUNK) this.send(bytes.subarray(at, at + CHUNK));
  }

  resize() {
    this.tell({ resize: this.display.size() });
  }

  private hear(message: FromServer, wasKnown: boolean) {
    if ('started' in message) {
      this.process.value = message.started.process;
      this.display.onStart();
      this.resize();
      return;
    }
    const isGone = 'exit' in message || message.error.kind === 'not_found';
    if (isGone) this.process.value = '';
    if ('exit' in message) this.end(new Problem(`the shell ended with status ${message.exit.code}`));
    else if (isGone && wasKnown) this.attach();
    else this.end(new Problem(message.error.message, message.error.hint));
  }

  private end(why: Problem) {
    this.detach();
    this.display.onEnd(why);
  }

  private tell(message: unknown) {
    this.send(JSON.stringify(message));
  }

  private send(data: string | Uint8Array) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(data);
  }
}
