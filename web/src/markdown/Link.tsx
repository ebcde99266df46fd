// Where a reply can lead: to a file or a port of its computer, or, once the user has seen the whole
// address, outside. An outside address is never put in the page before that, since browsers look up and
// connect to links that nobody has tapped.

import { ExternalLink, ImageOff } from 'lucide-preact';
import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { baseName, fileAddress, pictureType, resolve } from '../api/files';
import { openFile, openPreview } from '../computer/open';
import { Copyable, useAction } from '../ui/Button';
import { Picture } from '../ui/Picture';
import { closeSheet, openSheet } from '../ui/Sheet';

/** What the paths and ports in a reply refer to. */
export const Workspace = createContext<{ computer?: string | null; folder?: string | null }>({});

const LOOPBACK = ['localhost', '127.0.0.1', '0.0.0.0', '[::1]'];
const LOOKS_LIKE_FILE =
  /^(~?\/?([\w.@-]+\/)+[\w.@-]+\.[a-z]\w{0,5}|[\w.-]+\.(csv|docx|html|jpe?g|md|pdf|png|pptx|txt|xlsx|zip))(:\d+)?$/;

function attempt<T>(parse: () => T) {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

/** The path in a guest that a link names, without its line number. */
function pathIn(href: string) {
  const path = href.replace(/^(file:\/\/|sandbox:)/, '').replace(/(#.*|(:\d+)+)$/, '');
  return /^([a-z][\w+.-]*:|\/\/|$)/i.test(path) ? undefined : (attempt(() => decodeURI(path)) ?? path);
}

function offer(url: URL) {
  openSheet(
    'Open this link?',
    <>
      <Copyable text={url.href} />
      <a
        class="button primary"
        href={url.href}
        target="_blank"
        rel="noopener noreferrer"
        onClick={closeSheet}
      >
        <ExternalLink />
        <span>Open {url.host}</span>
      </a>
    </>,
  );
}

export function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const { computer, folder } = useContext(Workspace);
  const [url, path] = [attempt(() => new URL(href)), pathIn(href)];
  const [isBusy, run] = useAction();
  let open: () => unknown;
  if (url && /^https?:$/.test(url.protocol)) {
    const isOwn = computer && LOOPBACK.includes(url.hostname);
    open = isOwn
      ? () => openPreview(computer, Number(url.port || 80), url.pathname + url.search)
      : () => offer(url);
  } else if (computer && path) open = () => openFile(computer, resolve(folder, path));
  else return <>{children}</>;

  function press(event: Event) {
    event.stopPropagation();
    run(open);
  }
  return (
    <span
      class="link"
      role="link"
      aria-busy={isBusy}
      tabIndex={0}
      onClick={press}
      onKeyDown={(event) => event.key === 'Enter' && press(event)}
    >
      {children}
    </span>
  );
}

export function InlineCode({ text }: { text: string }) {
  const code = <code>{text}</code>;
  const isLink =
    text.length < 300 && (LOOKS_LIKE_FILE.test(text) || /^http:\/\/localhost:\d+\S*$/.test(text));
  return isLink ? <Link href={text}>{code}</Link> : code;
}

export function Image({ href, alt }: { href: string; alt: string }) {
  const { computer, folder } = useContext(Workspace);
  const path = pathIn(href);
  return (
    <Link href={href}>
      {computer && path && pictureType(path) ? (
        <Picture url={fileAddress(computer, resolve(folder, path))} name={path} alt={alt || baseName(path)} />
      ) : (
        <>
          <ImageOff /> {alt || 'Image'}
        </>
      )}
    </Link>
  );
}
