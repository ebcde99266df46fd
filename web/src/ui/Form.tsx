import type { ComponentChildren } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Problem } from '../api/client';
import { useAction } from './Button';
import { ProblemNote } from './Notes';
import { openSheet, thenClose } from './Sheet';

/** The trimmed text of a field, and every value of a set of checkboxes. */
export interface Fields {
  text: (name: string) => string;
  all: (name: string) => string[];
}

interface FormProps {
  action: string;
  look?: 'primary' | 'danger';
  /** If it fails, the form says why and keeps what was typed. If not, the form's sheet closes. */
  onSubmit: (fields: Fields) => unknown;
  /** Another button, before the form's own. */
  beside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Form({ action, look = 'primary', onSubmit, beside, children }: FormProps) {
  const [problem, setProblem] = useState<Problem>();
  const [isBusy, run] = useAction(setProblem);
  function submit(form: HTMLFormElement) {
    const data = new FormData(form);
    const all = (name: string) => data.getAll(name).filter((value) => typeof value === 'string');
    setProblem(undefined);
    run(() => thenClose(() => onSubmit({ all, text: (name) => all(name)[0]?.trim() ?? '' })));
  }
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget);
      }}
    >
      {children}
      {problem && <ProblemNote problem={problem} />}
      <div class="actions">
        {beside}
        <button class={`button ${look}`} aria-busy={isBusy}>
          {isBusy && <span class="spinner" />}
          {action}
        </button>
      </div>
    </form>
  );
}

/** Asks before something that cannot be taken back. */
export function confirm(title: string, consequence: string, action: string, onConfirm: () => unknown) {
  openSheet(
    title,
    <Form action={action} look="danger" onSubmit={onConfirm}>
      <p class="muted">{consequence}</p>
    </Form>,
  );
}

interface FieldProps {
  label: string;
  name: string;
  initial?: string | number | null;
  placeholder?: string;
  hint?: string;
  type?: 'text' | 'password' | 'url' | 'email' | 'number' | 'search';
  /** Makes it a box of this many lines. */
  rows?: number;
  optional?: boolean;
  /** Brings up a phone's keypad. */
  digits?: boolean;
  /** What the device may offer to fill in, by the names of HTML's `autocomplete`. */
  offers?: string;
  /** Words for people, which a phone may correct, and not a name or code. */
  prose?: boolean;
  suggestions?: string[];
  onInput?: (text: string) => void;
}

export function Field({
  label,
  name,
  initial,
  placeholder,
  hint,
  type,
  rows,
  optional,
  digits,
  offers = 'off',
  prose,
  suggestions,
  onInput,
}: FieldProps) {
  const id = useId();
  const common = {
    id,
    name,
    placeholder,
    defaultValue: String(initial ?? ''),
    required: !optional,
    autocomplete: offers,
    inputMode: digits ? 'numeric' : undefined,
    'aria-describedby': hint && `${id}-hint`,
    onInput: (event: { currentTarget: { value: string } }) => onInput?.(event.currentTarget.value),
    ...(!prose && { autocapitalize: 'off' as const, spellcheck: false }),
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? (
        <textarea {...common} rows={rows} class={prose ? '' : 'mono'} />
      ) : (
        <input
          {...common}
          type={type}
          list={suggestions && `${id}-list`}
          step={type === 'number' ? 'any' : undefined}
        />
      )}
      {suggestions && (
        <datalist id={`${id}-list`}>
          {suggestions.map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export interface Option<V extends string> {
  value: V;
  label: string;
  detail?: string | null;
}

interface ChoicesProps<V extends string> {
  label: string;
  name: string;
  options: readonly Option<V>[];
  initial?: readonly V[];
  multiple?: boolean;
  onPick?: (value: V) => void;
}

export function Choices<V extends string>({
  label,
  name,
  options,
  initial,
  multiple,
  onPick,
}: ChoicesProps<V>) {
  return (
    <fieldset class="field">
      {label && <legend>{label}</legend>}
      <div class="rows">
        {options.map(({ value, label, detail }) => (
          <label key={value} class="row">
            <span class="row-text">
              <span>{label}</span>
              {detail && <small>{detail}</small>}
            </span>
            <input
              type={(multiple ? 'checkbox' : 'radio') as 'radio'}
              name={name}
              value={value}
              defaultChecked={initial?.includes(value)}
              onChange={() => onPick?.(value)}
            />
          </label>
        ))}
      </div>
    </fieldset>
  );
}
