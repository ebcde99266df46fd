-- A revoked one stays, since those who joined by it still count against its maker's allowance.
CREATE TABLE invitations (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    label TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    -- Its maker may ask for it again. Null once it is revoked.
    sealed_code TEXT,
    created_at BIGINT NOT NULL
);

CREATE INDEX invitations_by_user ON invitations (user_id);

-- One for each user.
CREATE TABLE people (
    user_id TEXT PRIMARY KEY REFERENCES users (id),
    device_zone TEXT,
    chosen_zone TEXT,
    -- 'owner', 'admin' or 'member'.
    role TEXT NOT NULL DEFAULT 'member',
    is_suspended BIGINT NOT NULL DEFAULT 0,
    -- 1 from when their deletion begins, until this row goes.
    is_leaving BIGINT NOT NULL DEFAULT 0,
    allowance BIGINT NOT NULL,
    -- These three are null for the owner. The quota is JSON.
    quota TEXT,
    invitation_id TEXT REFERENCES invitations (id) ON DELETE SET NULL,
    joined_at BIGINT
);

CREATE INDEX people_by_invitation ON people (invitation_id);

-- What a new user starts with, as JSON. There is at most one row.
CREATE TABLE terms (
    id BIGINT PRIMARY KEY,
    terms TEXT NOT NULL
);

CREATE TABLE feedback (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    is_open BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE INDEX feedback_by_user ON feedback (user_id);

CREATE TABLE remarks (
    feedback_id TEXT NOT NULL REFERENCES feedback (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    remarker TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (feedback_id, number)
);
