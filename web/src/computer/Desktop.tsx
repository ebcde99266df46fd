import { ZoomIn } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { connection } from '../state/session';
import { Spinner } from '../ui/Notes';
import { Key, Keys } from './Keys';
import { useTypist } from './typist';
import { ALT, CONTROL, Viewer } from './viewer';

export function Desktop({ computer }: { computer: string }) {
  const box = useRef<HTMLDivElement>(null);
  const [viewer] = useState(() => new Viewer(computer));
  const { field, toggle, press, forget } = useTypist({
    press: (key) => viewer.press(key),
    write: (text) => Array.from(text).forEach((key) => viewer.press(key)),
    isShortcut: () => viewer.held.value.length > 0,
    onFocus: (hasFocus) => viewer.leaveFocus(hasFocus),
  });
  const connect = () => box.current && viewer.connect(box.current);

  useEffect(() => {
    // A screen that nobody sees would keep its computer awake.
    const follow = () =>
      document.hidden || !box.current ? viewer.disconnect() : viewer.connect(box.current);
    follow();
    document.addEventListener('visibilitychange', follow);
    return () => {
      document.removeEventListener('visibilitychange', follow);
      viewer.disconnect();
    };
  }, [viewer]);

  // A socket that has gone silent would show an old picture as live.
  const isOffline = connection.value === 'offline';
  useEffect(() => {
    if (isOffline) viewer.end('the connection was lost');
  }, [isOffline, viewer]);

  const modifier = (keysym: number, name: string) => (
    <Key isDown={viewer.held.value.includes(keysym)} onPress={() => viewer.hold(keysym)}>
      {name}
    </Key>
  );
  return (
    <>
      <div class="desktop-frame">
        <div ref={box} role="application" aria-label="The computer's screen" onPointerDown={forget} />
        {!viewer.isConnected.value && !viewer.ended.value && <Spinner />}
        {field}
      </div>
      <Keys ended={viewer.ended.value} onConnect={connect}>
        <Key label="Zoom" isDown={viewer.isZoomed.value} onPress={() => viewer.zoom(!viewer.isZoomed.value)}>
          <ZoomIn />
        </Key>
        <Key onPress={() => press('Escape')}>Esc</Key>
        {modifier(CONTROL, 'Ctrl')}
        {modifier(ALT, 'Alt')}
        <Key onPress={() => press('Tab')}>Tab</Key>
        {toggle}
      </Keys>
    </>
  );
}
