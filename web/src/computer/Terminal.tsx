import { signal } from '@preact/signals';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Xterm } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { ArrowDown, ArrowLeft, ArrowRight, ArrowUp } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Problem } from '../api/client';
import { connection } from '../state/session';
import { Key, Keys } from './Keys';
import { Shell } from './shell';

const REPLAY_MS = 1000;

const ARROWS = [
  ['Left', ArrowLeft, 'D'],
  ['Down', ArrowDown, 'B'],
  ['Up', ArrowUp, 'A'],
  ['Right', ArrowRight, 'C'],
] as const;

function open(computer: string) {
  const xterm = new Xterm({
    fontFamily: getComputedStyle(document.body).getPropertyValue('--mono'),
    fontSize: 13,
    lineHeight: 1.15,
    minimumContrastRatio: 4.5,
    scrollback: 5000,
    theme: { background: '#0b100f', foreground: '#e6ece8', cursor: '#8fd3bd' },
    // Output is a guest's, and so are the links that it can mark.
    linkHandler: { activate: () => undefined },
  });
  const ended = signal<Problem | undefined>(undefined);
  const holdsControl = signal(false);
  let startedAt = 0;
  const shell = new Shell(computer, {
    size: () => ({ columns: xterm.cols, rows: xterm.rows }),
    onStart() {
      ended.value = undefined;
      startedAt = performance.now();
      xterm.reset();
    },
    onOutput: (bytes) => xterm.write(bytes),
    onEnd: (why) => (ended.value = why),
  });
  xterm.onResize(() => shell.resize());
  xterm.onData((text) => {
    // A replay repeats old queries, whose answers would land on the command line.
    if (text.length > 3 && text.startsWith('\x1b') && performance.now() - startedAt < REPLAY_MS) return;
    const isControl = holdsControl.value && /^[ @-~]$/.test(text);
    holdsControl.value = false;
    shell.type(isControl ? String.fromCharCode(text.charCodeAt(0) & 31) : text);
  });
  return { xterm, shell, ended, holdsControl };
}

export function Terminal({ computer }: { computer: string }) {
  const box = useRef<HTMLDivElement>(null);
  const [{ xterm, shell, ended, holdsControl }] = useState(() => open(computer));

  useEffect(() => {
    if (!box.current) return;
    const fit = new FitAddon();
    xterm.loadAddon(fit);
    xterm.open(box.current);
    fit.fit();
    xterm.focus();
    shell.attach();
    const observer = new ResizeObserver(() => fit.fit());
    observer.observe(box.current);
    const listening = new AbortController();
    document.addEventListener(
      'visibilitychange',
      () => (document.hidden ? shell.detach() : shell.attach()),
      listening,
    );
    return () => {
      listening.abort();
      observer.disconnect();
      shell.detach();
      xterm.dispose();
    };
  }, [xterm, shell]);

  // A socket that has gone silent would swallow what is typed.
  const isOffline = connection.value === 'offline';
  useEffect(() => {
    if (isOffline) shell.lose();
  }, [isOffline, shell]);

  const arrow = (letter: string) =>
    xterm.input((xterm.modes.applicationCursorKeysMode ? '\x1bO' : '\x1b[') + letter);
  return (
    <>
      <div class="terminal-frame">
        <div ref={box} />
      </div>
      <Keys ended={ended.value} onConnect={() => shell.attach()}>
        <Key onPress={() => xterm.input('\x1b')}>Esc</Key>
        <Key isDown={holdsControl.value} onPress={() => (holdsControl.value = !holdsControl.value)}>
          Ctrl
        </Key>
        <Key onPress={() => xterm.input('\t')}>Tab</Key>
        {ARROWS.map(([label, Icon, letter]) => (
          <Key key={label} label={label} onPress={() => arrow(letter)}>
            <Icon />
          </Key>
        ))}
      </Keys>
    </>
  );
}
