// What agents read about a site before they go there.

import { Plus } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { SiteNote, SiteOutcome } from '../api/types';
import { useProfile } from '../people/useProfile';
import { Remove } from '../settings/ListPage';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { Field, type Fields, Form } from '../ui/Form';
import { date, dotted, literal } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { useFirst } from '../ui/pages';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { SEARCH_FROM, SearchBox } from '../ui/SearchBox';
import { openSheet } from '../ui/Sheet';

function edit(note?: SiteNote) {
  const save = ({ text }: Fields) =>
    api.put('/browser/notes/{site}', { site: note?.site ?? text('site'), body: { text: text('text') } });
  const remove = note && (
    <Remove
      name="this note"
      consequence="Agents no longer read it."
      onConfirm={() => api.delete('/browser/notes/{site}', { site: note.site })}
    />
  );
  openSheet(
    note?.site ?? 'New note',
    <Form action="Save" onSubmit={save} beside={remove}>
      {!note && <Field label="Site" name="site" placeholder="example.com" />}
      <Field label="What agents should know" name="text" initial={note?.text} rows={6} prose />
    </Form>,
  );
}

function Lists({
  notes,
  outcomes,
  isOwner,
}: {
  notes: SiteNote[];
  outcomes: SiteOutcome[];
  isOwner: boolean;
}) {
  const [search, setSearch] = useState('');
  const matches = ({ site }: { site: string }) => site.includes(search.trim().toLowerCase());
  const [someNotes, moreNotes] = useFirst(notes.filter(matches));
  const [someOutcomes, moreOutcomes] = useFirst(outcomes.filter(matches));
  return (
    <>
      {(notes.length + outcomes.length >= SEARCH_FROM || search) && (
        <SearchBox label="Search sites" text={search} onText={setSearch} />
      )}
      <Rows title="Notes" note="The server’s owner writes these, and every user’s agents read them.">
        {someNotes.map((note) => (
          <Row
            key={note.site}
            title={note.site}
            detail={note.text}
            onPress={isOwner ? () => edit(note) : undefined}
          />
        ))}
        {moreNotes}
      </Rows>
      <Rows title="Past visits" note="Your agents record how a visit went, for the next one to go by.">
        {someOutcomes.map(({ id, site, profile, outcome, note, at }) => (
          <Row key={id} title={`${site}: ${outcome}`} detail={dotted(literal(note), profile, date(at))}>
            <Remove
              name={`this visit to ${site}`}
              consequence="Agents no longer read it."
              onConfirm={() => api.delete('/browser/outcomes/{outcome}', { outcome: id })}
            />
          </Row>
        ))}
        {moreOutcomes}
      </Rows>
    </>
  );
}

export function Guidance() {
  const isOwner = useProfile().data?.is_owner === true;
  const loading = useLoad((signal) =>
    Promise.all([api.get('/browser/notes', { signal }), api.get('/browser/outcomes', { signal })]),
  );
  const add = isOwner && (
    <Button look="primary" icon={Plus} onPress={() => edit()}>
      New note
    </Button>
  );
  return (
    <Screen title="Guidance" back={to('browser')} footer={add}>
      <Loaded of={loading}>
        {([notes, outcomes]) => <Lists notes={notes} outcomes={outcomes} isOwner={isOwner} />}
      </Loaded>
    </Screen>
  );
}
