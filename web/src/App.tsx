import { signal } from '@preact/signals';
import { useEffect } from 'preact/hooks';
import { Pair } from './entry/Pair';
import { route } from './state/route';
import { conversations, isPaired } from './state/session';
import { Home } from './tasks/Home';
import { NewTask } from './tasks/NewTask';
import { useWants, Wants } from './tasks/wants';
import { lazy } from './ui/lazy';
import { Missing } from './ui/Screen';
import { Sheets } from './ui/Sheet';
import { Toast } from './ui/Toast';

const Browsers = lazy(async () => (await import('./browser/Browsers')).Browsers);
const Changes = lazy(async () => (await import('./changes/Changes')).Changes);
const Computers = lazy(async () => (await import('./computer/Computers')).Computers);
const Conversation = lazy(async () => (await import('./conversation/Conversation')).Conversation);
const Join = lazy(async () => (await import('./entry/Join')).Join);
const Memory = lazy(async () => (await import('./memory/Memory')).Memory);
const Requests = lazy(async () => (await import('./tasks/Requests')).Requests);
const Settings = lazy(async () => (await import('./settings/Settings')).Settings);
const Vault = lazy(async () => (await import('./vault/Vault')).Vault);
const Welcome = lazy(async () => (await import('./entry/Welcome')).Welcome);

/** As in layout.css. */
const wide = matchMedia('(min-width: 56rem)');
const isWide = signal(wide.matches);
wide.onchange = () => (isWide.value = wide.matches);

function screenFor([section, ...rest]: string[]) {
  const [id = '', part] = rest;
  switch (section) {
    case undefined:
    case 'new':
      return <NewTask />;
    case 'c':
      return part === 'changes' ? (
        <Changes key={id} id={id} />
      ) : (
        <Conversation key={id} id={id} isCall={part === 'call'} />
      );
    case 'requests':
      return <Requests />;
    case 'computers':
      return <Computers path={rest} />;
    case 'memory':
      return <Memory path={rest} />;
    case 'browser':
      return <Browsers path={rest} />;
    case 'vault':
      return <Vault path={rest} />;
    case 'settings':
      return <Settings path={rest} />;
    default:
      return <Missing what="page" />;
  }
}

function Panes() {
  const wants = useWants();
  const waiting = conversations.value?.filter(({ status }) => status === 'needs_you').length ?? 0;
  useEffect(() => {
    document.title = waiting ? `(${waiting}) roost` : 'roost';
    if ('setAppBadge' in navigator) navigator.setAppBadge(waiting).catch(console.warn);
  }, [waiting]);

  // A phone shows one pane: the list at home, and the other everywhere else.
  const isHome = route.value.length === 0;
  return (
    <div class="panes" data-home={isHome}>
      <Wants.Provider value={wants}>
        <div class="pane-list" role={isHome ? 'main' : 'complementary'}>
          <Home />
        </div>
        <div class="pane-detail" role={isHome ? 'complementary' : 'main'}>
          {(!isHome || isWide.value) && screenFor(route.value)}
        </div>
      </Wants.Provider>
    </div>
  );
}

export function App() {
  const [section, secret] = route.value;
  if (isPaired.value === null) return null;
  return (
    <>
      {section === 'join' && secret ? (
        <Join code={secret} />
      ) : !isPaired.value || section === 'pair' ? (
        <Pair secret={section === 'pair' ? secret : undefined} />
      ) : section === 'welcome' ? (
        <Welcome />
      ) : (
        <Panes />
      )}
      <Sheets />
      <Toast />
    </>
  );
}
