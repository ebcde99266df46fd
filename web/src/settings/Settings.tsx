import {
  AlarmClock,
  AppWindow,
  AudioLines,
  Bell,
  Bot,
  ChartArea,
  Coins,
  GitBranch,
  KeyRound,
  LockKeyhole,
  type LucideIcon,
  MessageSquareText,
  Plug,
  ScrollText,
  Search,
  Shield,
  ShieldCheck,
  Smartphone,
  Sparkles,
  UserPlus,
  UserRound,
  Users,
  Vault,
} from 'lucide-preact';
import type { FunctionComponent } from 'preact';
import type { Person } from '../api/types';
import { Permissions } from '../assistant/Permissions';
import { Schedules } from '../assistant/Schedules';
import { WebSearch } from '../assistant/WebSearch';
import { Connect } from '../connections/Connect';
import { Connections } from '../connections/Connections';
import { Feedback } from '../people/Feedback';
import { Invitations } from '../people/Invitations';
import { People } from '../people/People';
import { Profile } from '../people/Profile';
import { useProfile } from '../people/useProfile';
import { to } from '../state/route';
import { lazy } from '../ui/lazy';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { Speech } from '../voice/Speech';
import { Devices } from './Access';
import { Environments } from './Environments';
import { Git } from './Git';
import { Keys } from './Keys';
import { Models } from './Models';
import { NetworkRules } from './Network';
import { Notifications } from './Notifications';
import { Secrets } from './Secrets';
import { Skills } from './Skills';
import { Spending } from './Spending';

const Server = lazy(async () => (await import('../owner/Server')).Server);

interface Setting {
  path: string;
  title: string;
  icon: LucideIcon;
  /** `item` is the rest of the address. Without a page, it is a part of the app with addresses of its own. */
  Page?: FunctionComponent<{ item?: string }>;
  /** Who is shown it, if not everyone. */
  roles?: Person['role'][];
}

const SECTIONS: Record<string, Setting[]> = {
  Assistant: [
    { path: 'connections', title: 'Connections', icon: Plug, Page: Connections },
    { path: 'browser', title: 'Browsers', icon: AppWindow },
    { path: 'vault', title: 'Vault', icon: Vault },
    { path: 'permissions', title: 'Permissions', icon: ShieldCheck, Page: Permissions },
    { path: 'schedules', title: 'Schedules', icon: AlarmClock, Page: Schedules },
    { path: 'speech', title: 'Speech', icon: AudioLines, Page: Speech },
    { path: 'search', title: 'Web search', icon: Search, Page: WebSearch, roles: ['owner'] },
  ],
  Agents: [
    { path: 'models', title: 'Models', icon: Bot, Page: Models },
    { path: 'git', title: 'Git and GitHub', icon: GitBranch, Page: Git },
    { path: 'set-ups', title: 'Set-ups', icon: ScrollText, Page: Environments },
    { path: 'skills', title: 'Skills', icon: Sparkles, Page: Skills },
  ],
  Limits: [
    { path: 'hosts', title: 'Hosts', icon: Shield, Page: () => <NetworkRules back={to('settings')} /> },
    { path: 'secrets', title: 'Secrets', icon: LockKeyhole, Page: Secrets },
    { path: 'spending', title: 'Spending', icon: Coins, Page: Spending },
  ],
  Access: [
    { path: 'notifications', title: 'Notifications', icon: Bell, Page: Notifications },
    { path: 'devices', title: 'Devices', icon: Smartphone, Page: Devices },
    { path: 'keys', title: 'API keys', icon: KeyRound, Page: Keys },
  ],
  People: [
    { path: 'profile', title: 'You', icon: UserRound, Page: Profile },
    { path: 'invitations', title: 'Invitations', icon: UserPlus, Page: Invitations },
    { path: 'feedback', title: 'Feedback', icon: MessageSquareText, Page: Feedback },
  ],
  Server: [
    {
      path: 'server',
      title: 'Load, cost and nodes',
      icon: ChartArea,
      Page: Server,
      roles: ['owner', 'admin'],
    },
    { path: 'people', title: 'Users', icon: Users, Page: People, roles: ['owner', 'admin'] },
  ],
};

export function Settings({ path: [page, item] }: { path: string[] }) {
  const role = useProfile().data?.role ?? 'member';
  if (page === 'connect') return <Connect key={item} item={item} />;
  const chosen = Object.values(SECTIONS)
    .flat()
    .find(({ path }) => path === page);
  if (chosen?.Page) return <chosen.Page key={item} item={item} />;
  return (
    <Screen title="Settings">
      {Object.entries(SECTIONS).map(([section, all]) => {
        const pages = all.filter(({ roles }) => roles?.includes(role) ?? true);
        return (
          pages.length > 0 && (
            <Rows key={section} title={section}>
              {pages.map(({ path, title, icon, Page }) => (
                <Row key={path} icon={icon} title={title} href={Page ? to('settings', path) : to(path)} />
              ))}
            </Rows>
          )
        );
      })}
    </Screen>
  );
}
