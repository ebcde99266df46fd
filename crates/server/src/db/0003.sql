DROP TABLE api_keys;

-- Whatever lets a request in.
CREATE TABLE credentials (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    -- 'key' or 'device'.
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- SHA-256 of the secret's random part.
    hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    -- A device's push subscription.
    sealed_push TEXT
);

-- The server's own: one for push services, and one for the certificate authority.
CREATE TABLE signing_keys (
    name TEXT PRIMARY KEY,
    sealed_key TEXT NOT NULL
);

CREATE TABLE certificates (
    -- The ACME directory that issued it.
    issuer TEXT NOT NULL,
    host TEXT NOT NULL,
    sealed_pem TEXT NOT NULL,
    renew_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (issuer, host)
);

-- Which preview each public port serves. A row outlives its computer, so that no other gets its origin.
CREATE TABLE preview_ports (
    number BIGINT PRIMARY KEY,
    computer_id TEXT REFERENCES computers (id) ON DELETE SET NULL,
    port BIGINT NOT NULL
);
