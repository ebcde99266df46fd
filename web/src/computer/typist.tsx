// Typing on a screen that is only a picture here. A phone's keyboard reports no keys, and may change what it
// has typed, so it types in a hidden field whose changes are passed on.

import { Keyboard } from 'lucide-preact';
import { useRef, useState } from 'preact/hooks';
import { Key } from './Keys';

/** A phone's keyboard reports a Backspace only if there is something to delete. */
const PADDING = ' '.repeat(100);
const NAMED = /^(Tab|Enter|Escape|Home|End|Delete|Page(Up|Down)|Arrow\w+)$/;

interface Target {
  /** By the browser's name for the key. */
  press: (key: string, event?: KeyboardEvent) => void;
  write: (text: string) => void;
  /** Whether the next character is a shortcut, and leaves no text. */
  isShortcut?: () => boolean;
  /** Whether to press a combination that this browser would otherwise act on. */
  takes?: (event: KeyboardEvent) => boolean;
  onFocus?: (hasFocus: boolean) => void;
}

export function useTypist(target: Target) {
  const ref = useRef<HTMLTextAreaElement>(null);
  const typed = useRef('');
  const [isTyping, setTyping] = useState(false);

  /** What was typed is no longer at the cursor, and must not be corrected. */
  function forget() {
    if (!ref.current) return;
    ref.current.value = typed.current = PADDING;
    ref.current.setSelectionRange(PADDING.length, PADDING.length);
  }

  function press(key: string, event?: KeyboardEvent) {
    target.press(key, event);
    forget();
  }

  function onFocusChange(hasFocus: boolean) {
    forget();
    setTyping(hasFocus);
    target.onFocus?.(hasFocus);
  }

  function onInput(text: string) {
    const isShortcut = target.isShortcut?.();
    const [old, now] = [Array.from(typed.current), Array.from(text)];
    let same = 0;
    while (same < old.length && old[same] === now[same]) same++;
    old.slice(same).forEach(() => target.press('Backspace'));
    for (const part of now
      .slice(same)
      .join('')
      .match(/[\n\t]|[^\n\t]+/g) ?? []) {
      if (part === '\n' || part === '\t') target.press(part === '\n' ? 'Enter' : 'Tab');
      else target.write(part);
    }
    typed.current = text;
    if (isShortcut || text.endsWith('\n') || text.length < PADDING.length / 2) forget();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing || !(NAMED.test(event.key) || target.takes?.(event))) return;
    event.preventDefault();
    press(event.key, event);
  }

  const focus = () => ref.current?.focus();
  const field = (
    <textarea
      ref={ref}
      class="typist"
      aria-label="Type on the screen"
      tabIndex={-1}
      autocapitalize="off"
      autocomplete="off"
      autocorrect="off"
      spellcheck={false}
      onFocus={() => onFocusChange(true)}
      onBlur={() => onFocusChange(false)}
      onInput={(event) => onInput(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
  const toggle = (
    <Key label="Keyboard" isDown={isTyping} onPress={() => (isTyping ? ref.current?.blur() : focus())}>
      <Keyboard />
    </Key>
  );
  return { field, toggle, press, forget, focus };
}
