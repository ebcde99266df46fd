import { ChevronLeft, CloudOff, SearchX } from 'lucide-preact';
import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { goBack, to } from '../state/route';
import { connection } from '../state/session';
import { Button } from './Button';
import { Empty } from './Notes';

export const Offline = () => (
  <div role="status" class="offline">
    {connection.value === 'offline' && (
      <p>
        <CloudOff /> Offline. Reconnecting…
      </p>
    )}
  </div>
);

interface Props {
  title: string;
  subtitle?: ComponentChildren;
  /** The screen above this one. */
  back?: string;
  /** At the end of the header. */
  menu?: ComponentChildren;
  /** At the bottom, under the thumb. */
  footer?: ComponentChildren;
  /** `form` keeps the content by the footer, and `fill` leaves scrolling to the content. */
  layout?: 'column' | 'wide' | 'form' | 'fill';
  children: ComponentChildren;
}

export function Screen({ title, subtitle, back = to(), menu, footer, layout = 'column', children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  // A new screen is no new page, so a screen reader would say nothing of it.
  useEffect(() => {
    if (document.activeElement === document.body) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <div class="screen" data-layout={layout}>
      <div class="screen-head" data-top={back === to()}>
        <Button look="quiet" icon={ChevronLeft} label="Back" onPress={() => goBack(back)} />
        <div class="screen-title">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {subtitle && <small>{subtitle}</small>}
        </div>
        {menu}
      </div>
      <Offline />
      {layout === 'fill' ? (
        children
      ) : (
        <div class="scroller" tabIndex={0}>
          <div class="column stack">{children}</div>
        </div>
      )}
      {footer && (
        <div class="screen-foot">
          <div class="column actions">{footer}</div>
        </div>
      )}
    </div>
  );
}

export const Missing = ({ what }: { what: string }) => (
  <Screen title="Not found">
    <Empty icon={SearchX} title={`There is no such ${what}`}>
      It may have been deleted.
    </Empty>
  </Screen>
);
