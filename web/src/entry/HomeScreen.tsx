import { Share, SquarePlus } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import { Button, Copyable } from '../ui/Button';
import { time } from '../ui/format';
import './entry.css';

/** The app on an iPhone's Home Screen shares no storage with Safari, so it is paired again, by a code. */
export function HomeScreenGuide() {
  const [pairing, setPairing] = useState<{ code: string; expires_at: number }>();
  return (
    <ol class="guide">
      <li>
        <p>Get a code and copy it. The app on the Home Screen has to be paired too.</p>
        {pairing && <Copyable text={pairing.code} />}
        {pairing && <small>It works once, until {time(pairing.expires_at)}.</small>}
        <Button onPress={async () => setPairing(await api.post('/pairings'))}>
          {pairing ? 'Get another' : 'Get a code'}
        </Button>
      </li>
      <li>
        <p>
          Tap <Share /> <strong>Share</strong>, then <SquarePlus /> <strong>Add to Home Screen</strong>.
        </p>
      </li>
      <li>
        <p>Open roost from there, and paste the code.</p>
      </li>
    </ol>
  );
}
