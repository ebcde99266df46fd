// Other password managers' files, in and out.

import { FileUp } from 'lucide-preact';
import { address, api, request } from '../api/client';
import type { ImportReport } from '../api/types';
import { FilePicker, useAction } from '../ui/Button';
import { Facts } from '../ui/Facts';
import { Choices, type Fields, Form } from '../ui/Form';
import { dotted, literal, sentence } from '../ui/format';
import { useFirst } from '../ui/pages';
import { Row, Rows } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';

function Remarks({ title, remarks }: { title: string; remarks: ImportReport['skipped'] }) {
  const [shown, more] = useFirst(remarks);
  return (
    remarks.length > 0 && (
      <Rows title={title}>
        {shown.map(({ place, name, reason }, index) => (
          <Row
            key={index}
            title={literal(dotted(sentence(place), name))}
            detail={literal(sentence(reason))}
          />
        ))}
        {more}
      </Rows>
    )
  );
}

function showReport({ source, added, updated, unchanged, skipped, warnings }: ImportReport) {
  const counts = { Added: added, Updated: updated, 'Already here': unchanged, Skipped: skipped.length };
  openSheet(
    `Imported from ${source}`,
    <>
      <Facts facts={Object.entries(counts).map(([name, value]) => ({ name, value }))} />
      <Remarks title="Skipped" remarks={skipped} />
      <Remarks title="Imported, but look at these" remarks={warnings} />
      <p class="muted">Delete the file once you are content: anyone who has it can read your passwords.</p>
    </>,
  );
}

/** `request` is the agent's request that this answers, and `onDone` leaves its screen. */
export function Import({ request, onDone }: { request?: string; onDone?: () => void }) {
  const [isBusy, run] = useAction();
  async function send(body: File) {
    const report = await api.post('/vault/import', { body, query: { request } });
    onDone?.();
    showReport(report);
  }
  return (
    <>
      <p class="muted">
        Export from Bitwarden, 1Password, Chrome, Firefox, Safari, LastPass or KeePassXC, without encryption,
        and choose that file. Importing it again adds no copies.
      </p>
      <FilePicker
        look="primary"
        icon={FileUp}
        label="Choose a file"
        showsLabel
        takesOne
        isBusy={isBusy}
        onPick={([file]) => file && run(() => send(file))}
      />
    </>
  );
}

const FORMATS = [
  { value: 'json', label: 'JSON', detail: 'In Bitwarden’s format, which most password managers read' },
  { value: 'csv', label: 'CSV', detail: 'For a spreadsheet' },
];

export function offerExport() {
  async function save({ text }: Fields) {
    const format = text('format');
    const answer = await request(address('/vault/export', { query: { format } }), { method: 'POST' });
    const href = URL.createObjectURL(await answer.blob());
    Object.assign(document.createElement('a'), { href, download: `roost-vault.${format}` }).click();
    // Safari reads it only once its user has agreed to the download.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  openSheet(
    'Export everything',
    <Form action="Download" onSubmit={save}>
      <Choices label="Format" name="format" options={FORMATS} initial={['json']} />
      <p class="muted">The file is not encrypted. Anyone who has it can read your passwords and cards.</p>
    </Form>,
  );
}
