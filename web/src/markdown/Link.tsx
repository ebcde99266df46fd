// Where a reply or a note can lead: into memory, to a file or a port of its computer, or, once the user
// has seen the whole address, outside. An outside address is never put in the page before that, since
// browsers look up and connect to links that nobody has tapped.

import { ExternalLink, ImageOff } from 'lucide-preact';
import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { baseName, fileAddress, pictureType, resolve } from '../api/files';
import { openFile, openPreview } from '../computer/open';
import { to } from '../state/route';
import { Copyable, useAction } from '../ui/Button';
import { Picture } from '../ui/Picture';
import { closeSheet, openSheet } from '../ui/Sheet';
import { type Mention, readWikiLink } from './wiki';

/** What the paths and ports in a text refer to. */
export const Workspace = createContext<{
  computer?: string | null;
  folder?: string | null;
  /** Whether `[[links]]`, and paths below /memory, lead to the user's notes. */
  hasMemory?: boolean;
  /** In a note, this draws every link that is not to another site. */
  drawMention?: (mention: Mention, words: ComponentChildren) => ComponentChildren;
}>({});

const MEMORY = '/memory/';

/** Opened here whatever its host, so that a lookalike of a request's link cannot lead to another's form. */
export const OWN_SCREEN = /^https?:\/\/[^/]+\/(#\/(?:vault\/requests|browser\/leases)\/[\w-]+)$/;
const LOOPBACK = ['localhost', '127.0.0.1', '0.0.0.0', '[::1]'];
const LOOKS_LIKE_FILE =
  /^(~?\/?([\w.@-]+\/)+[\w.@-]+\.[a-z]\w{0,5}|[\w.-]+\.(csv|docx|html|jpe?g|md|pdf|png|pptx|txt|wav|xlsx|zip))(:\d+)?$/;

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

export const unescaped = (text: string) => attempt(() => decodeURIComponent(text)) ?? text;

function mentionIn(href: string, isEmbed: boolean): Mention | undefined {
  if (/^([a-z][\w+.-]*:|\/\/)/i.test(href)) return undefined;
  const [target = '', heading] = href.split('#').map(unescaped);
  return { target, heading, isEmbed };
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
  const { computer, folder, hasMemory, drawMention } = useContext(Workspace);
  const [url, path] = [attempt(() => new URL(href)), pathIn(href)];
  const mention = mentionIn(href, false);
  if (drawMention && mention) return <>{drawMention(mention, children)}</>;

  let open: () => unknown;
  const screen = OWN_SCREEN.exec(href)?.[1];
  if (screen) open = () => (location.hash = screen);
  else if (url && /^https?:$/.test(url.protocol)) {
    const isOwn = computer && LOOPBACK.includes(url.hostname);
    open = isOwn
      ? () => openPreview(computer, Number(url.port || 80), url.pathname + url.search)
      : () => offer(url);
  } else if (hasMemory && path?.startsWith(MEMORY)) {
    open = () => (location.hash = to('memory', 'note', path.slice(MEMORY.length)));
  } else if (computer && path) open = () => openFile(computer, resolve(folder, path));
  else return <>{children}</>;
  return <InlineLink onPress={open}>{children}</InlineLink>;
}

/** A link within a sentence. */
export function InlineLink(props: { onPress: () => unknown; look?: 'broken'; children: ComponentChildren }) {
  const [isBusy, run] = useAction();
  function press(event: Event) {
    event.stopPropagation();
    run(props.onPress);
  }
  return (
    <span
      class={`link ${props.look ?? ''}`}
      role="link"
      aria-busy={isBusy}
      tabIndex={0}
      onClick={press}
      onKeyDown={(event) => event.key === 'Enter' && press(event)}
    >
      {props.children}
    </span>
  );
}

export function WikiLink({ written }: { written: string }) {
  const { hasMemory, drawMention } = useContext(Workspace);
  const { label, ...mention } = readWikiLink(written);
  if (drawMention) return <>{drawMention(mention, label)}</>;
  if (!hasMemory || !mention.target) return <>{written}</>;
  const open = () => (location.hash = to('memory', 'link', mention.target, mention.heading ?? ''));
  return <InlineLink onPress={open}>{label}</InlineLink>;
}

export function InlineCode({ text }: { text: string }) {
  const { drawMention } = useContext(Workspace);
  const code = <code>{text}</code>;
  const isLink =
    !drawMention &&
    text.length < 300 &&
    (LOOKS_LIKE_FILE.test(text) || /^http:\/\/localhost:\d+\S*$/.test(text));
  return isLink ? <Link href={text}>{code}</Link> : code;
}

export function Image({ href, alt }: { href: string; alt: string }) {
  const { computer, folder, drawMention } = useContext(Workspace);
  const [path, mention] = [pathIn(href), mentionIn(href, true)];
  if (drawMention && mention) return <>{drawMention(mention, alt || baseName(mention.target))}</>;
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
