-- Conversations.

ALTER TABLE conversations ADD COLUMN mode TEXT NOT NULL DEFAULT 'ask';
ALTER TABLE conversations ADD COLUMN folder TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN repository TEXT;
ALTER TABLE conversations ADD COLUMN branch TEXT;
ALTER TABLE conversations ADD COLUMN environment TEXT;
-- These four follow from the entries, so that a list reads none of them.
ALTER TABLE conversations ADD COLUMN preview TEXT NOT NULL DEFAULT '';
ALTER TABLE conversations ADD COLUMN updated_ms BIGINT NOT NULL DEFAULT 0;
-- The status that the last turn left, and how many things the running one waits for the user on.
ALTER TABLE conversations ADD COLUMN settled TEXT NOT NULL DEFAULT 'idle';
ALTER TABLE conversations ADD COLUMN waiting BIGINT NOT NULL DEFAULT 0;

-- What the harness is told in the running turn. It is kept apart from the progress, which is
-- written again with every entry, since it may hold photos.
CREATE TABLE turn_input (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    start BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (conversation_id, start)
);

CREATE TABLE attachments (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    size BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, id)
);

CREATE TABLE environments (
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    script TEXT NOT NULL,
    -- A JSON object.
    variables TEXT NOT NULL,
    PRIMARY KEY (user_id, name)
);

-- Who a user's commits are by.
ALTER TABLE users ADD COLUMN git_name TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN git_email TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN github_login TEXT;
