-- Users' images, which E2B calls templates and snapshots. Times here are milliseconds since 1970.
CREATE TABLE images (
    id TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    -- A snapshot that was given none has its id.
    name TEXT NOT NULL,
    is_public BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    uses BIGINT NOT NULL DEFAULT 0,
    used_at BIGINT,
    UNIQUE (user_id, name)
);

-- The versions of an image. The node keeps each under this id.
CREATE TABLE builds (
    id TEXT PRIMARY KEY,
    image_id TEXT NOT NULL REFERENCES images (id) ON DELETE CASCADE,
    status TEXT NOT NULL,
    -- The rest of what is known, and the log once it has ended, as JSON.
    details TEXT NOT NULL,
    log TEXT NOT NULL DEFAULT '[]',
    created_at BIGINT NOT NULL,
    -- Losing a tag counts.
    updated_at BIGINT NOT NULL
);
CREATE INDEX builds_by_image ON builds (image_id);

CREATE TABLE image_tags (
    image_id TEXT NOT NULL REFERENCES images (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,
    build_id TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (image_id, tag)
);

-- What the node keeps the result of each step as.
CREATE TABLE build_cache (
    hash TEXT PRIMARY KEY,
    user_id TEXT NOT NULL REFERENCES users (id),
    stored_as TEXT NOT NULL,
    size BIGINT NOT NULL,
    used_at BIGINT NOT NULL
);
