import type { ComponentChildren } from 'preact';
import type { Problem } from '../api/client';
import { Button } from '../ui/Button';
import { sentence } from '../ui/format';
import './remote.css';

/** The keys below a terminal or a desktop, or else why its connection has ended. */
export const Keys = (props: { ended?: Problem; onConnect: () => void; children: ComponentChildren }) => (
  <div class="screen-foot">
    {props.ended ? (
      <div class="column stack">
        <p class="note" role="status">
          {sentence(props.ended.message)}
        </p>
        <Button look="primary" onPress={props.onConnect}>
          Connect again
        </Button>
      </div>
    ) : (
      <div class="column keys">{props.children}</div>
    )}
  </div>
);

/** One that a phone's keyboard lacks. Pressing it leaves the focus where it is, and so the keyboard up. */
export const Key = (props: {
  label?: string;
  isDown?: boolean;
  onPress: () => void;
  children: ComponentChildren;
}) => (
  <button
    type="button"
    aria-label={props.label}
    aria-pressed={props.isDown}
    onMouseDown={(event) => event.preventDefault()}
    onClick={props.onPress}
  >
    {props.children}
  </button>
);
