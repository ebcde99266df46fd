CREATE TABLE browser_profiles (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- JSON, sealed, since a proxy has a password.
    settings TEXT NOT NULL,
    UNIQUE (user_id, name)
);

-- The domains for which a profile may have saved state. The state is with the user's sealed things.
CREATE TABLE browser_sites (
    profile_id TEXT NOT NULL REFERENCES browser_profiles (id) ON DELETE CASCADE,
    domain TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    PRIMARY KEY (profile_id, domain)
);

-- The computers of browsers. They have no row in `computers`, so no route or tool can name one.
CREATE TABLE browser_computers (
    id TEXT PRIMARY KEY
);

-- The operator's.
CREATE TABLE browser_notes (
    domain TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    at BIGINT NOT NULL
);

CREATE TABLE browser_outcomes (
    -- They sort by age.
    id TEXT PRIMARY KEY,
    profile_id TEXT NOT NULL REFERENCES browser_profiles (id) ON DELETE CASCADE,
    domain TEXT NOT NULL,
    outcome TEXT NOT NULL,
    note TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX browser_outcomes_by_site ON browser_outcomes (profile_id, domain);
