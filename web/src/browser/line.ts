// A lease's screen over the API's WebSocket. A line that drops is taken up again, and hands nothing back.

import { signal } from '@preact/signals';
import { api, impatient, Problem, revision, socketAddress } from '../api/client';
import type { Lease } from '../api/types';
import { showProblem } from '../ui/Sheet';
import type { Point } from './gestures';

export interface Size {
  width: number;
  height: number;
}

/** Its size, and an input's places, are in the pixels of the page on show. All of its text is that page's. */
export interface Status extends Size {
  url: string;
  title: string;
  tabs: { id: number; url: string; title: string; is_current: boolean }[];
  dialog?: { kind: string; message: string } | null;
  /** Those of a list that has the focus. Its pop-up is in no picture. */
  choices?: string[] | null;
}

type Input =
  | ({ type: 'mouse'; kind: 'down' | 'move' | 'up'; clicks: number } & Point)
  | ({ type: 'wheel'; dx: number; dy: number } & Point)
  | ({ type: 'resize' } & Size)
  | { type: 'text'; text: string }
  | { type: 'key'; key: string }
  | { type: 'choose'; index: number }
  | { type: 'back' | 'reload' }
  | { type: 'open'; url: string }
  | { type: 'dialog'; accept: boolean; text?: string }
  | { type: 'tab'; id: number };

type FromServer =
  { lease: Lease } | { status: Status } | { error: { message: string; hint?: string } } | { ended: string };

const RETRY_MS = 1500;
/** Moves come faster than a page in a small computer takes them. */
const GATHER_MS = 40;
/** In characters. The server takes no message over 64 KiB. */
const PIECE = /[^]{1,4000}/gu;

export class Line {
  readonly lease = signal<Lease | undefined>(undefined);
  readonly status = signal<Status | undefined>(undefined);
  /** Whether the picture on show came by a line that still stands. */
  readonly isLive = signal(false);
  /** Why the lease is over. */
  readonly ended = signal<string | undefined>(undefined);
  canvas: HTMLCanvasElement | null = null;
  private socket?: WebSocket;
  private retry?: number;
  private gathered?: Input;

  constructor(private readonly id: string) {}

  connect() {
    this.disconnect();
    if (this.ended.peek() !== undefined) return;
    const socket = (this.socket = new WebSocket(
      socketAddress('/browser/leases/{lease}/screen', { lease: this.id }),
    ));
    socket.onclose = () => void this.recover(socket);
    socket.onmessage = ({ data }: MessageEvent<string | Blob>) => {
      if (typeof data === 'string') this.hear(JSON.parse(data) as FromServer);
      else void this.draw(data, socket);
    };
  }

  disconnect() {
    clearTimeout(this.retry);
    if (this.socket) this.socket.onclose = this.socket.onmessage = null;
    this.socket?.close();
    this.socket = undefined;
    this.isLive.value = false;
  }

  order(order: 'take_over' | 'hand_back') {
    this.flush();
    this.tell(order);
  }

  input(input: Input) {
    const before = this.gathered;
    if (input.type === 'wheel' && before?.type === 'wheel') {
      this.gathered = { ...input, dx: before.dx + input.dx, dy: before.dy + input.dy };
    } else if (input.type === 'wheel' || (input.type === 'mouse' && input.kind === 'move')) {
      if (before?.type !== input.type) this.flush();
      if (!this.gathered) setTimeout(() => this.flush(), GATHER_MS);
      this.gathered = input;
    } else {
      this.flush();
      this.tell({ input });
    }
  }

  write(text: string) {
    for (const piece of text.match(PIECE) ?? []) this.input({ type: 'text', text: piece });
  }

  private flush() {
    if (this.gathered) this.tell({ input: this.gathered });
    this.gathered = undefined;
  }

  private tell(message: unknown) {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(message));
  }

  private hear(message: FromServer) {
    if ('status' in message) this.status.value = message.status;
    else if ('error' in message) showProblem(new Problem(message.error.message, message.error.hint));
    else if ('ended' in message) this.end(message.ended);
    else {
      const [before, now] = [this.lease.value, message.lease];
      this.lease.value = now;
      if (before && (before.is_taken_over !== now.is_taken_over || before.state !== now.state))
        revision.value++;
    }
  }

  private async draw(jpeg: Blob, socket: WebSocket) {
    const picture = await createImageBitmap(jpeg).catch(() => null);
    if (socket !== this.socket) return;
    this.tell('seen');
    if (!picture || !this.canvas) return;
    Object.assign(this.canvas, { width: picture.width, height: picture.height });
    this.canvas.getContext('2d')?.drawImage(picture, 0, 0);
    picture.close();
    this.isLive.value = true;
  }

  /** A socket does not tell why it was refused, so this asks. */
  private async recover(socket: WebSocket) {
    this.isLive.value = false;
    const problem = await api.get('/browser/leases/{lease}', { lease: this.id, signal: impatient() }).then(
      () => undefined,
      (error: unknown) => Problem.from(error),
    );
    if (socket !== this.socket) return;
    if (problem?.status === 404) this.end('');
    else this.retry = setTimeout(() => this.connect(), RETRY_MS);
  }

  private end(why: string) {
    this.disconnect();
    this.ended.value = why;
    revision.value++;
  }
}
