import { Sparkles } from 'lucide-preact';
import { api } from '../api/client';
import { Row } from '../ui/Rows';
import { ListPage } from './ListPage';

export const Skills = () => (
  <ListPage
    title="Skills"
    icon={Sparkles}
    about="Folders of instructions that every agent can read. Add one with “roost skill add”."
    load={(signal) => api.get('/skills', { signal })}
  >
    {({ name, description, source }) => (
      <Row key={`${source}/${name}`} title={name} detail={description}>
        {source === 'operator' && 'Shared'}
      </Row>
    )}
  </ListPage>
);
