-- One schema serves SQLite and PostgreSQL. Times are microseconds since 1970, with 0 for none;
-- days are UTC dates as YYYY-MM-DD; money is millionths of a dollar.

-- +goose Up
CREATE TABLE runs (
    id              TEXT PRIMARY KEY,
    seq             BIGINT NOT NULL UNIQUE,
    kind            TEXT NOT NULL,
    repo            TEXT NOT NULL,
    repo_name       TEXT NOT NULL,
    number          BIGINT NOT NULL,
    team            TEXT NOT NULL,
    origin          TEXT NOT NULL,
    sweep           TEXT NOT NULL,
    request_key     TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    actor           TEXT NOT NULL,
    profile         TEXT NOT NULL,
    ref             TEXT NOT NULL,
    commit_id       TEXT NOT NULL,
    snapshot        TEXT NOT NULL,
    tracked         BOOLEAN NOT NULL,
    state           TEXT NOT NULL,
    reason          TEXT NOT NULL DEFAULT '',
    halt            TEXT NOT NULL DEFAULT '',
    partial         BOOLEAN NOT NULL DEFAULT FALSE,
    max_cost        BIGINT NOT NULL,
    spent           BIGINT NOT NULL DEFAULT 0,
    reserved        BIGINT NOT NULL DEFAULT 0,
    -- The part of spent and reserved that is not verification.
    search_spent    BIGINT NOT NULL DEFAULT 0,
    search_reserved BIGINT NOT NULL DEFAULT 0,
    uncached        BIGINT NOT NULL DEFAULT 0,
    input           BIGINT NOT NULL DEFAULT 0,
    cache_read      BIGINT NOT NULL DEFAULT 0,
    cache_write     BIGINT NOT NULL DEFAULT 0,
    output          BIGINT NOT NULL DEFAULT 0,
    calls           BIGINT NOT NULL DEFAULT 0,
    created         BIGINT NOT NULL,
    updated         BIGINT NOT NULL,
    ended           BIGINT NOT NULL DEFAULT 0,
    request         BYTEA NOT NULL,
    progress        BYTEA NOT NULL,
    UNIQUE (repo, kind, number)
);
CREATE UNIQUE INDEX runs_by_idempotency_key ON runs (idempotency_key) WHERE idempotency_key <> '';
CREATE INDEX runs_by_repo ON runs (repo, seq);
CREATE INDEX runs_by_team ON runs (team, seq);
CREATE INDEX runs_by_state ON runs (state, seq);
CREATE INDEX runs_by_sweep ON runs (sweep, seq);
CREATE INDEX runs_by_key ON runs (request_key, seq);

-- Each model endpoint is stored once, under the hash of its JSON.
CREATE TABLE endpoints (
    id   TEXT PRIMARY KEY,
    spec TEXT NOT NULL
);

CREATE TABLE tasks (
    run_id        TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    id            TEXT NOT NULL,
    team          TEXT NOT NULL,
    origin        TEXT NOT NULL,
    role          TEXT NOT NULL,
    endpoint_id   TEXT NOT NULL,
    account       TEXT NOT NULL,
    model         TEXT NOT NULL,
    rank          BIGINT NOT NULL,
    verification  BOOLEAN NOT NULL,
    wants_sandbox BOOLEAN NOT NULL,
    state         TEXT NOT NULL,
    -- When it entered its state, and the time before which it stays waiting or parked.
    since         BIGINT NOT NULL,
    until         BIGINT NOT NULL DEFAULT 0,
    pool          TEXT NOT NULL DEFAULT '',
    epoch         BIGINT NOT NULL DEFAULT 0,
    worker        TEXT NOT NULL DEFAULT '',
    instance      TEXT NOT NULL DEFAULT '',
    claim         BIGINT NOT NULL DEFAULT 0,
    turns         BIGINT NOT NULL DEFAULT 0,
    -- How often it was released, and its worker lost, since its last successful call.
    releases      BIGINT NOT NULL DEFAULT 0,
    deaths        BIGINT NOT NULL DEFAULT 0,
    halt          TEXT NOT NULL DEFAULT '',
    reason        TEXT NOT NULL DEFAULT '',
    absorbed      BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run_id, id)
);
CREATE INDEX tasks_by_run ON tasks (run_id, state, absorbed, rank, id);
CREATE INDEX tasks_by_state ON tasks (state, instance);

-- Calls outlive a purged run: they are the record of what was spent.
CREATE TABLE calls (
    id           TEXT PRIMARY KEY,
    run_id       TEXT NOT NULL,
    task_id      TEXT NOT NULL,
    epoch        BIGINT NOT NULL,
    role         TEXT NOT NULL,
    team         TEXT NOT NULL,
    origin       TEXT NOT NULL,
    repo         TEXT NOT NULL,
    verification BOOLEAN NOT NULL,
    endpoint_id  TEXT NOT NULL,
    account      TEXT NOT NULL,
    model        TEXT NOT NULL,
    state        TEXT NOT NULL,
    worst        BIGINT NOT NULL,
    worst_tokens BIGINT NOT NULL,
    cost         BIGINT NOT NULL DEFAULT 0,
    uncached     BIGINT NOT NULL DEFAULT 0,
    tokens       BIGINT NOT NULL DEFAULT 0,
    input        BIGINT NOT NULL DEFAULT 0,
    cache_read   BIGINT NOT NULL DEFAULT 0,
    cache_write  BIGINT NOT NULL DEFAULT 0,
    output       BIGINT NOT NULL DEFAULT 0,
    request_id   TEXT NOT NULL DEFAULT '',
    admitted     BIGINT NOT NULL
);
CREATE INDEX calls_by_task ON calls (run_id, task_id);
CREATE INDEX calls_by_team ON calls (team, admitted, id);
CREATE INDEX calls_by_time ON calls (admitted, id);

CREATE TABLE daily_usage (
    day         TEXT NOT NULL,
    team        TEXT NOT NULL,
    origin      TEXT NOT NULL,
    repo        TEXT NOT NULL,
    role        TEXT NOT NULL,
    model       TEXT NOT NULL,
    cost        BIGINT NOT NULL,
    uncached    BIGINT NOT NULL,
    input       BIGINT NOT NULL,
    cache_read  BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    output      BIGINT NOT NULL,
    calls       BIGINT NOT NULL,
    PRIMARY KEY (day, team, origin, repo, role, model)
);
CREATE INDEX daily_usage_by_repo ON daily_usage (repo, day);

-- What quotas count. The team '' is the whole organisation, so a check reads at most 62 rows.
CREATE TABLE quota_use (
    team            TEXT NOT NULL,
    day             TEXT NOT NULL,
    origin          TEXT NOT NULL,
    spent           BIGINT NOT NULL,
    reserved        BIGINT NOT NULL,
    tokens          BIGINT NOT NULL,
    reserved_tokens BIGINT NOT NULL,
    runs            BIGINT NOT NULL,
    PRIMARY KEY (team, day, origin)
);

CREATE TABLE holds (
    account TEXT NOT NULL,
    model   TEXT NOT NULL,
    reason  TEXT NOT NULL,
    since   BIGINT NOT NULL,
    until   BIGINT NOT NULL,
    PRIMARY KEY (account, model)
);

CREATE TABLE leader (
    holder  TEXT NOT NULL,
    expires BIGINT NOT NULL
);
INSERT INTO leader (holder, expires) VALUES ('', 0);
