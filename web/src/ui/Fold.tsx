import { ChevronDown } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';

interface Props {
  summary: ComponentChildren;
  startsOpen?: boolean;
  /** For fields. Other content is not drawn while it is folded. */
  keepsContent?: boolean;
  children: ComponentChildren;
}

export function Fold({ summary, startsOpen = false, keepsContent = false, children }: Props) {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="fold" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {summary}
        <ChevronDown class="fold-arrow" />
      </summary>
      {(isOpen || keepsContent) && children}
    </details>
  );
}
