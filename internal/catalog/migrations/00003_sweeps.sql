-- +goose Up
-- What each source last listed, so that a failed listing drops no repository.
CREATE TABLE sources (
    id      TEXT PRIMARY KEY,
    listing BYTEA NOT NULL,
    repos   BIGINT NOT NULL,
    problem TEXT NOT NULL,
    listed  BIGINT NOT NULL
);

CREATE TABLE repos (
    id             TEXT PRIMARY KEY,
    name           TEXT NOT NULL,
    -- The name in lower case, and the id that the clone URL would have as a plain git source.
    name_key       TEXT NOT NULL,
    place          TEXT NOT NULL,
    parent         TEXT NOT NULL,
    team           TEXT NOT NULL,
    importance     BIGINT NOT NULL,
    has_problems   BOOLEAN NOT NULL,
    spec           BYTEA NOT NULL,
    -- Since when no source lists it.
    absent         BIGINT NOT NULL DEFAULT 0,
    coverage       TEXT NOT NULL DEFAULT 'never',
    last_run       TEXT NOT NULL DEFAULT '',
    last_audited   BIGINT NOT NULL DEFAULT 0,
    last_profile   TEXT NOT NULL DEFAULT '',
    last_commit    TEXT NOT NULL DEFAULT '',
    failure        TEXT NOT NULL DEFAULT '',
    failure_reason TEXT NOT NULL DEFAULT '',
    failed_run     TEXT NOT NULL DEFAULT '',
    failed         BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX repos_by_name ON repos (name_key, id);
CREATE INDEX repos_by_team ON repos (team, name_key, id);
CREATE INDEX repos_by_place ON repos (place);
CREATE INDEX repos_by_parent ON repos (parent);

CREATE TABLE sweeps (
    id           TEXT PRIMARY KEY,
    name         TEXT NOT NULL,
    workflow     TEXT NOT NULL,
    actor        TEXT NOT NULL,
    state        TEXT NOT NULL,
    reason       TEXT NOT NULL DEFAULT '',
    problem      TEXT NOT NULL DEFAULT '',
    planned      BOOLEAN NOT NULL DEFAULT FALSE,
    max_parallel BIGINT NOT NULL,
    created      BIGINT NOT NULL,
    deadline     BIGINT NOT NULL,
    ended        BIGINT NOT NULL DEFAULT 0
);
-- Two sweeps of one name never overlap, however they were started.
CREATE UNIQUE INDEX sweeps_open ON sweeps (name) WHERE ended = 0;
CREATE INDEX sweeps_by_time ON sweeps (created, id);

CREATE TABLE sweep_items (
    sweep        TEXT NOT NULL REFERENCES sweeps (id) ON DELETE CASCADE,
    repo         TEXT NOT NULL,
    repo_name    TEXT NOT NULL,
    team         TEXT NOT NULL,
    turn         BIGINT NOT NULL,
    profile      TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    reason       TEXT NOT NULL DEFAULT '',
    run_id       TEXT NOT NULL DEFAULT '',
    reopened     BOOLEAN NOT NULL DEFAULT FALSE,
    launched     BOOLEAN NOT NULL DEFAULT FALSE,
    -- What a continued run had spent before this sweep, and what it spent in it.
    spent_before BIGINT NOT NULL DEFAULT 0,
    spent        BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (sweep, repo)
);
CREATE INDEX sweep_items_by_outcome ON sweep_items (sweep, outcome, turn, team);
CREATE INDEX sweep_items_by_turn ON sweep_items (sweep, turn);
CREATE INDEX sweep_items_by_repo ON sweep_items (repo);

-- The summary of a sweep that has ended.
CREATE TABLE sweep_totals (
    sweep   TEXT NOT NULL REFERENCES sweeps (id) ON DELETE CASCADE,
    team    TEXT NOT NULL,
    outcome TEXT NOT NULL,
    repos   BIGINT NOT NULL,
    spent   BIGINT NOT NULL,
    PRIMARY KEY (sweep, team, outcome)
);

-- One row for each event and receiver. It stays after delivery, so that the event is not sent again.
CREATE TABLE outbox (
    id       TEXT NOT NULL,
    receiver TEXT NOT NULL,
    repo     TEXT NOT NULL,
    event    BYTEA NOT NULL,
    created  BIGINT NOT NULL,
    -- When to try next, or 0 once it is delivered or given up.
    due      BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    problem  TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (id, receiver)
);
CREATE INDEX outbox_by_due ON outbox (due);

-- When a coordinator last took each periodic job.
CREATE TABLE chores (
    name  TEXT PRIMARY KEY,
    taken BIGINT NOT NULL
);

-- How far retention has dealt with a run.
CREATE TABLE pruned_runs (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    stage  BIGINT NOT NULL
);

-- Purged runs whose objects have yet to be deleted.
CREATE TABLE purged_runs (run_id TEXT PRIMARY KEY);
