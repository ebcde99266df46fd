-- Whose each volume is. Its node holds its files.
CREATE TABLE volumes (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    name TEXT NOT NULL,
    -- What lets a request at its files. Its owner may ask for it again, so a hash would not do.
    sealed_token TEXT NOT NULL,
    UNIQUE (user_id, name)
);
