import { Keyboard, ZoomIn } from 'lucide-preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { connection } from '../state/session';
import { Spinner } from '../ui/Notes';
import { Key, Keys } from './Keys';
import { ALT, CONTROL, KEYSYMS, Viewer } from './viewer';

/** A phone's keyboard reports a Backspace only if there is something to delete. */
const PADDING = ' '.repeat(100);

export function Desktop({ computer }: { computer: string }) {
  const box = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const typed = useRef('');
  const [viewer] = useState(() => new Viewer(computer));
  const [isTyping, setTyping] = useState(false);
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

  function refill(field: HTMLTextAreaElement) {
    field.value = typed.current = PADDING;
    field.setSelectionRange(PADDING.length, PADDING.length);
  }

  function onFocusChange(field: HTMLTextAreaElement, hasFocus: boolean) {
    refill(field);
    setTyping(hasFocus);
    viewer.leaveFocus(hasFocus);
  }

  function onInput(field: HTMLTextAreaElement) {
    const isShortcut = viewer.held.value.length > 0;
    viewer.retype(typed.current, field.value);
    typed.current = field.value;
    if (isShortcut || field.value.endsWith('\n') || field.value.length < PADDING.length / 2) refill(field);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing || !KEYSYMS[event.key] || event.key === 'Backspace') return;
    event.preventDefault();
    press(event.key);
  }

  /** What was typed before it is no longer at the cursor, and must not be corrected. */
  function press(key: string) {
    viewer.press(key);
    forget();
  }
  const forget = () => field.current && refill(field.current);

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
        <textarea
          ref={field}
          aria-label="Type on the screen"
          tabIndex={-1}
          autocapitalize="off"
          autocomplete="off"
          autocorrect="off"
          spellcheck={false}
          onFocus={(event) => onFocusChange(event.currentTarget, true)}
          onBlur={(event) => onFocusChange(event.currentTarget, false)}
          onInput={(event) => onInput(event.currentTarget)}
          onKeyDown={onKeyDown}
        />
      </div>
      <Keys ended={viewer.ended.value} onConnect={connect}>
        <Key label="Zoom" isDown={viewer.isZoomed.value} onPress={() => viewer.zoom(!viewer.isZoomed.value)}>
          <ZoomIn />
        </Key>
        <Key onPress={() => press('Escape')}>Esc</Key>
        {modifier(CONTROL, 'Ctrl')}
        {modifier(ALT, 'Alt')}
        <Key onPress={() => press('Tab')}>Tab</Key>
        <Key
          label="Keyboard"
          isDown={isTyping}
          onPress={() => field.current?.[isTyping ? 'blur' : 'focus']()}
        >
          <Keyboard />
        </Key>
      </Keys>
    </>
  );
}
