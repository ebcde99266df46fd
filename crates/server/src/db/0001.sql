-- Written in what SQLite and PostgreSQL have in common. Times are seconds since 1970.

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- The defaults of the user's computers, as JSON.
    network TEXT NOT NULL DEFAULT '{"allow":[],"deny":[]}'
);

CREATE TABLE api_keys (
    -- SHA-256 of the key's random part.
    hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    label TEXT NOT NULL
);

-- Whose each computer is. Its node holds its state.
CREATE TABLE computers (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    network TEXT NOT NULL,
    -- What it may spend above its cap, on that one day.
    extra_day BIGINT NOT NULL DEFAULT 0,
    extra_micros BIGINT NOT NULL DEFAULT 0,
    UNIQUE (user_id, name)
);

CREATE TABLE routes (
    host TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    ca TEXT
);

CREATE TABLE models (
    name TEXT PRIMARY KEY,
    api TEXT NOT NULL,
    url TEXT NOT NULL,
    model TEXT,
    -- As JSON. Null goes by the provider's list.
    price TEXT NOT NULL,
    sealed_key TEXT NOT NULL,
    -- The lowest is the default.
    rank BIGINT NOT NULL
);

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    agent TEXT NOT NULL,
    computer_id TEXT REFERENCES computers (id) ON DELETE SET NULL,
    last_seq BIGINT NOT NULL DEFAULT 0,
    -- The last message, and the last one whose turn has ended.
    last_message BIGINT NOT NULL DEFAULT 0,
    last_answered BIGINT NOT NULL DEFAULT 0,
    -- Where the turn and its harness stand, as JSON. It changes together with the entries.
    progress TEXT NOT NULL DEFAULT '{}',
    UNIQUE (user_id, name)
);

CREATE INDEX conversations_by_computer ON conversations (computer_id);

CREATE TABLE entries (
    conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    at BIGINT NOT NULL,
    -- Present on entries that must be stored once however often they are sent.
    once TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (conversation_id, seq)
);

CREATE UNIQUE INDEX entries_once ON entries (conversation_id, once) WHERE once IS NOT NULL;

-- What computers have asked for. One that has an answer is kept for as long as that stands.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    computer_id TEXT NOT NULL REFERENCES computers (id) ON DELETE CASCADE,
    at BIGINT NOT NULL,
    ask TEXT NOT NULL,
    answer TEXT,
    conversations TEXT NOT NULL
);

CREATE INDEX requests_by_computer ON requests (computer_id);

CREATE TABLE secrets (
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    -- Its hosts and header, as JSON. The sealed value opens only with these very bytes.
    binding TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (user_id, name)
);

CREATE TABLE grants (
    user_id TEXT NOT NULL,
    secret TEXT NOT NULL,
    computer_id TEXT NOT NULL REFERENCES computers (id) ON DELETE CASCADE,
    -- A rule, or empty for all of the secret's hosts.
    narrowed TEXT NOT NULL,
    PRIMARY KEY (computer_id, secret, narrowed),
    FOREIGN KEY (user_id, secret) REFERENCES secrets (user_id, name) ON DELETE CASCADE
);

CREATE INDEX grants_by_secret ON grants (user_id, secret);

-- Model use, summed by day. It outlasts its computer and conversation.
CREATE TABLE spending (
    user_id TEXT NOT NULL REFERENCES users (id),
    computer_id TEXT NOT NULL,
    -- Days since 1970, in UTC.
    day BIGINT NOT NULL,
    -- Empty outside a conversation.
    conversation_id TEXT NOT NULL,
    requests BIGINT NOT NULL,
    input BIGINT NOT NULL,
    output BIGINT NOT NULL,
    cache_read BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    -- Millionths of a dollar.
    micros BIGINT NOT NULL,
    PRIMARY KEY (computer_id, day, conversation_id)
);

CREATE INDEX spending_by_user ON spending (user_id, day);
CREATE INDEX spending_by_conversation ON spending (conversation_id);
