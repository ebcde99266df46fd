import {
  Bell,
  Bot,
  Coins,
  GitBranch,
  KeyRound,
  LockKeyhole,
  ScrollText,
  Shield,
  Smartphone,
  Sparkles,
} from 'lucide-preact';
import { to } from '../state/route';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { Devices, Keys } from './Access';
import { Environments } from './Environments';
import { Git } from './Git';
import { Models } from './Models';
import { NetworkRules } from './Network';
import { Notifications } from './Notifications';
import { Secrets } from './Secrets';
import { Skills } from './Skills';
import { Spending } from './Spending';

const SECTIONS = {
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
};

export function Settings({ page }: { page: string }) {
  const chosen = Object.values(SECTIONS)
    .flat()
    .find(({ path }) => path === page);
  if (chosen) return <chosen.Page />;
  return (
    <Screen title="Settings">
      {Object.entries(SECTIONS).map(([section, pages]) => (
        <Rows key={section} title={section}>
          {pages.map(({ path, title, icon }) => (
            <Row key={path} icon={icon} title={title} href={to('settings', path)} />
          ))}
        </Rows>
      ))}
    </Screen>
  );
}
