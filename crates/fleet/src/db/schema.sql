CREATE TABLE fleet_leader (
    one BOOLEAN PRIMARY KEY DEFAULT TRUE CHECK (one),
    format BIGINT NOT NULL,
    authority TEXT NOT NULL,
    term BIGINT NOT NULL DEFAULT 0,
    address TEXT NOT NULL DEFAULT '',
    -- Followers watch this grow, so no two clocks are ever compared.
    beat BIGINT NOT NULL DEFAULT 0,
    -- The longest lease that any node may still hold.
    lease_ms BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE fleet_tokens (hash TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);

CREATE TABLE fleet_nodes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    is_draining BOOLEAN NOT NULL DEFAULT FALSE,
    -- Null until it has first been ready.
    standing TEXT,
    version TEXT NOT NULL DEFAULT '',
    seen_at BIGINT NOT NULL,
    -- The last change of skills that it has had.
    skills BIGINT NOT NULL DEFAULT 0
);

-- Computers, volumes and images.
CREATE TABLE fleet_placements (
    kind TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    -- The only node that may run or upload it.
    node TEXT REFERENCES fleet_nodes ON DELETE SET NULL,
    -- Grows with each move.
    fence BIGINT NOT NULL DEFAULT 0,
    manifest TEXT COLLATE "C",
    uploaded_at BIGINT,
    -- Of a computer: how it looks without its node, what it mounts, where its memory can wake, and
    -- the end of its audit log on earlier nodes.
    shown TEXT,
    volumes TEXT NOT NULL DEFAULT '',
    machine TEXT,
    traffic TEXT,
    -- The node that left it in the bucket, until another takes it.
    left_by TEXT,
    PRIMARY KEY (kind, id)
);
CREATE INDEX fleet_placements_by_node ON fleet_placements (node);

-- Nothing is deleted for want of a row, since the database may be behind, or the wrong one.
CREATE TABLE fleet_removed (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (kind, id)
);

-- One that was removed keeps its row, without an archive, for the nodes that still have it.
CREATE TABLE fleet_skills (name TEXT PRIMARY KEY, archive BYTEA, version BIGINT NOT NULL);
