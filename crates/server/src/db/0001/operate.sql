-- The scopes and expiry of a key that has any, as JSON.
CREATE TABLE key_limits (
    credential_id TEXT PRIMARY KEY REFERENCES credentials (id) ON DELETE CASCADE,
    limits TEXT NOT NULL
);

-- What all computers took together. There is a row a minute, and none while nothing runs.
CREATE TABLE load_samples (
    at BIGINT PRIMARY KEY,
    -- These two are since the row before. The second is in millionths of a dollar.
    cpu_ms BIGINT NOT NULL,
    micros BIGINT NOT NULL,
    memory BIGINT NOT NULL,
    running BIGINT NOT NULL,
    asleep BIGINT NOT NULL
);
