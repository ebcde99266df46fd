import { Check, Copy, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Problem } from '../api/client';
import { showProblem } from './Sheet';

/** Runs one action at a time, and shows why it failed. */
export function useAction(onProblem: (problem: Problem) => void = showProblem) {
  const [isBusy, setBusy] = useState(false);
  async function run(action: () => unknown) {
    if (isBusy) return;
    try {
      const outcome = action();
      if (outcome instanceof Promise) setBusy(true);
      await outcome;
    } catch (error) {
      onProblem(Problem.from(error));
    }
    setBusy(false);
  }
  return [isBusy, (action: () => unknown) => void run(action)] as const;
}

/** False for a moment, so that a tap meant for what was there before does not land on a new question. */
export function useSettled() {
  const [isSettled, setSettled] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(true), 400);
    return () => clearTimeout(timer);
  }, []);
  return isSettled;
}

interface Props {
  look?: 'primary' | 'danger' | 'quiet' | 'chip';
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  href?: string;
  /** The button is busy until a promise that this returns is settled. */
  onPress?: () => unknown;
  disabled?: boolean;
  /** For one of several, of which one is on. */
  isChosen?: boolean;
  /** Leaves the focus where it is, so that the keyboard stays up. */
  keepsFocus?: boolean;
  children?: ComponentChildren;
}

export function Button({
  look,
  icon: Icon,
  label,
  href,
  onPress,
  disabled,
  isChosen,
  keepsFocus,
  children,
}: Props) {
  const [isBusy, run] = useAction();
  const common = {
    class: `button ${look ?? ''} ${children ? '' : 'round'}`,
    'aria-label': label,
    title: label,
  };
  const content = (
    <>
      {isBusy ? <span class="spinner" /> : Icon && <Icon />}
      {children && <span>{children}</span>}
    </>
  );
  return href ? (
    <a {...common} href={href}>
      {content}
    </a>
  ) : (
    <button
      {...common}
      type="button"
      disabled={disabled}
      aria-busy={isBusy}
      aria-pressed={isChosen}
      onMouseDown={(event) => keepsFocus && event.preventDefault()}
      onClick={() => onPress && run(onPress)}
    >
      {content}
    </button>
  );
}

export function CopyButton({ text, label = 'Copy' }: { text: string; label?: string }) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <Button look="quiet" icon={isCopied ? Check : Copy} label={isCopied ? 'Copied' : label} onPress={copy} />
  );
}

/** Something that is shown once, to be taken elsewhere. */
export const Copyable = ({ text }: { text: string }) => (
  <div class="copyable">
    <code>{text}</code>
    <CopyButton text={text} />
  </div>
);

interface PickerProps {
  look?: 'quiet' | 'primary';
  icon: LucideIcon;
  label: string;
  showsLabel?: boolean;
  takesOne?: boolean;
  isBusy: boolean;
  onPick: (files: File[]) => void;
}

export function FilePicker({ look, icon: Icon, label, showsLabel, takesOne, isBusy, onPick }: PickerProps) {
  function take(input: HTMLInputElement) {
    const files = [...(input.files ?? [])];
    input.value = '';
    onPick(files);
  }
  return (
    <label class={`button ${look ?? ''} ${showsLabel ? '' : 'round'}`} title={label}>
      {isBusy ? <span class="spinner" /> : <Icon />}
      <span class={showsLabel ? '' : 'unseen'}>{label}</span>
      <input
        class="unseen"
        type="file"
        multiple={!takesOne}
        disabled={isBusy}
        onChange={(event) => take(event.currentTarget)}
      />
    </label>
  );
}
