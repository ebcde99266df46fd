// One dialog at a time: at the bottom of a phone, and in the middle of a desktop.

import { signal } from '@preact/signals';
import { X } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Problem } from '../api/client';
import { route } from '../state/route';
import { ProblemNote } from './Notes';
import { toast } from './Toast';

interface Open {
  id: number;
  title: string;
  content: ComponentChildren;
  problem?: Problem;
}

const open = signal<Open | undefined>(undefined);
let opened = 0;

export function openSheet(title: string, content: ComponentChildren) {
  open.value = { id: ++opened, title, content };
}

export function closeSheet() {
  open.value = undefined;
}

/** Closes the sheet once an action is done, unless another has taken its place. */
export async function thenClose(action: () => unknown) {
  const id = opened;
  await action();
  if (opened === id) closeSheet();
}

/** A toast would be behind an open sheet. */
export function showProblem(problem: Problem) {
  if (open.value) open.value = { ...open.value, problem };
  else toast(problem);
}

route.subscribe(closeSheet);

function Dialog({ title, content, problem }: Open) {
  const ref = useRef<HTMLDialogElement>(null);
  // A stray tap beside the sheet must not throw away what was typed in it.
  const isEdited = useRef(false);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // Closing it, and not only removing it, gives the focus back.
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      class="sheet"
      aria-label={title}
      onCancel={closeSheet}
      onInput={() => (isEdited.current = true)}
      onClick={({ target }) => {
        if (target === ref.current && !isEdited.current) closeSheet();
      }}
    >
      <div class="sheet-card">
        <div class="sheet-head">
          <h2 tabIndex={-1} autofocus>
            {title}
          </h2>
          <button type="button" class="button quiet round" aria-label="Close" onClick={closeSheet}>
            <X />
          </button>
        </div>
        <div class="sheet-body stack">
          {problem && <ProblemNote problem={problem} />}
          {content}
        </div>
      </div>
    </dialog>
  );
}

export const Sheets = () => (open.value ? <Dialog key={open.value.id} {...open.value} /> : null);
