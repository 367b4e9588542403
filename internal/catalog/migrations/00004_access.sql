-- +goose Up
CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    role    TEXT NOT NULL,
    teams   TEXT NOT NULL,
    repo    TEXT NOT NULL,
    person  TEXT NOT NULL,
    creator TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);

-- A browser's session stands on a token, or else on what the identity provider said.
CREATE TABLE browser_sessions (
    hash        TEXT PRIMARY KEY,
    token_hash  TEXT NOT NULL,
    person      TEXT NOT NULL,
    member_of   TEXT NOT NULL,
    expires     BIGINT NOT NULL
);
CREATE INDEX browser_sessions_by_expiry ON browser_sessions (expires);

CREATE TABLE audit_log (
    seq     BIGINT PRIMARY KEY,
    at      BIGINT NOT NULL,
    actor   TEXT NOT NULL,
    person  TEXT NOT NULL,
    token   TEXT NOT NULL,
    door    TEXT NOT NULL,
    action  TEXT NOT NULL,
    target  TEXT NOT NULL,
    outcome TEXT NOT NULL
);
CREATE INDEX audit_log_by_time ON audit_log (at);

-- A key may also have led to a run that an earlier request started.
CREATE TABLE start_keys (
    id     TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE
);
CREATE INDEX start_keys_by_run ON start_keys (run_id);
