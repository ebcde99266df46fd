import { CircleUser, NotebookText, Plus, ShieldCheck, Vault } from 'lucide-preact';
import { api } from '../api/client';
import { to } from '../state/route';
import { LeaseRow } from '../tasks/Wanted';
import { count, dotted } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows } from '../ui/Rows';
import { Missing, Screen } from '../ui/Screen';
import { Guidance } from './Guidance';
import { Live } from './Live';
import { addProfile, Profile, summaryOf } from './Profile';

const POLL_MS = 3000;

function Leases() {
  const leases = useLoad((signal) => api.get('/browser/leases', { signal }), null, POLL_MS).data;
  return (
    leases && (
      <Rows
        title="Open now"
        note={
          leases.length > 0
            ? undefined
            : 'None. When an agent uses one, you can watch it here, and take over.'
        }
      >
        {leases.map((lease) => (
          <LeaseRow key={lease.id} lease={lease} />
        ))}
      </Rows>
    )
  );
}

function Profiles({ name }: { name?: string }) {
  const profiles = useLoad((signal) => api.get('/browser/profiles', { signal }));
  const profile = profiles.data?.find((profile) => profile.name === name);
  if (profile) return <Profile profile={profile} />;
  if (name && profiles.data) return <Missing what="profile" />;
  return (
    <Screen title="Browsers" back={to('settings')}>
      <Loaded of={profiles}>
        {(profiles) => (
          <>
            <Leases />
            <Rows title="Profiles" note="Each has logins of its own, as for two accounts at one site.">
              {profiles.map(({ name, settings, sites }) => (
                <Row
                  key={name}
                  icon={CircleUser}
                  title={name}
                  detail={dotted(count(sites.length, 'site'), summaryOf(settings))}
                  href={to('browser', 'profiles', name)}
                />
              ))}
              <Row icon={Plus} title="New profile" onPress={() => addProfile(profiles)} />
            </Rows>
            <Rows>
              <Row icon={Vault} title="Vault" detail="Logins and cards" href={to('vault')} />
              <Row
                icon={ShieldCheck}
                title="Permissions"
                detail="The sites that you have granted for good"
                href={to('settings', 'permissions')}
              />
              <Row
                icon={NotebookText}
                title="Guidance"
                detail="What agents know about sites"
                href={to('browser', 'guidance')}
              />
            </Rows>
          </>
        )}
      </Loaded>
    </Screen>
  );
}

export function Browsers({ path: [page, item] }: { path: string[] }) {
  if (page === 'leases' && item) return <Live key={item} id={item} />;
  return page === 'guidance' ? <Guidance /> : <Profiles key={item} name={item} />;
}
