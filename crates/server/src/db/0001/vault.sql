-- The key of a user's vault and browser profiles, itself sealed with the server's.
CREATE TABLE user_keys (
    user_id TEXT PRIMARY KEY REFERENCES users (id) ON DELETE CASCADE,
    sealed TEXT NOT NULL
);

-- All that is encrypted with that key, so that one transaction can change it.
CREATE TABLE sealed (
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (user_id, name)
);

-- What agents have asked their users to put in the vault. A row goes once its agent has heard the outcome.
CREATE TABLE vault_requests (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    agent TEXT,
    -- JSON.
    request TEXT NOT NULL,
    -- Null while it is open.
    outcome TEXT
);
CREATE INDEX vault_requests_by_user ON vault_requests (user_id);
