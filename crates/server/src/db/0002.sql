-- What E2B's API knows of a computer that it made. The computer's name is the sandbox's id.
CREATE TABLE sandboxes (
    computer_id TEXT PRIMARY KEY REFERENCES computers (id) ON DELETE CASCADE,
    -- JSON, which holds its tokens and the headers that its requests get.
    sealed TEXT NOT NULL
);

-- Secrets that a sandbox's own rules may name. Unlike the others, they are bound to no host.
CREATE TABLE sandbox_secrets (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    -- What stands for it in a rule, after `e2b.secrets.`.
    reference TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- A JSON object.
    metadata TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL,
    sealed TEXT NOT NULL,
    UNIQUE (user_id, name)
);
