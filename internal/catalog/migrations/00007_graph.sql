-- Every table has a repo column, by which one repository is purged.

-- +goose Up
-- The team whose quota a run is charged to, if one was named.
ALTER TABLE runs ADD COLUMN payer TEXT NOT NULL DEFAULT '';

-- Each repository's newest tracked run. inventory is a hash of its packages, and whole says that all were read.
CREATE TABLE graph_repos (
    repo      TEXT PRIMARY KEY,
    run_id    TEXT NOT NULL,
    number    BIGINT NOT NULL,
    folder    TEXT NOT NULL,
    whole     BOOLEAN NOT NULL,
    inventory TEXT NOT NULL
);

CREATE TABLE packages (
    repo      TEXT NOT NULL,
    publishes BOOLEAN NOT NULL,
    ecosystem TEXT NOT NULL,
    name      TEXT NOT NULL,
    name_key  TEXT NOT NULL,
    version   TEXT NOT NULL,
    file      TEXT NOT NULL,
    line      BIGINT NOT NULL
);
CREATE INDEX packages_by_name ON packages (name_key, ecosystem, publishes, repo);
CREATE INDEX packages_by_repo ON packages (repo);
CREATE INDEX packages_published ON packages (name_key, ecosystem, repo) WHERE publishes;

-- Confirmed findings in published packages. The run holds the description.
CREATE TABLE library_flaws (
    finding   TEXT NOT NULL,
    repo      TEXT NOT NULL,
    run_id    TEXT NOT NULL,
    ecosystem TEXT NOT NULL,
    name_key  TEXT NOT NULL,
    PRIMARY KEY (finding, ecosystem, name_key)
);
CREATE INDEX library_flaws_by_name ON library_flaws (name_key, ecosystem);
CREATE INDEX library_flaws_by_repo ON library_flaws (repo);

-- Whether a library's version lacks a flawed line. question is a hash of both.
CREATE TABLE flaw_versions (
    repo     TEXT NOT NULL,
    question TEXT NOT NULL,
    absent   BOOLEAN NOT NULL,
    PRIMARY KEY (repo, question)
);

-- repo is the consumer.
CREATE TABLE exposures (
    finding     TEXT NOT NULL,
    repo        TEXT NOT NULL,
    why         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    run_id      TEXT NOT NULL,
    seen        TEXT NOT NULL,
    basis       TEXT NOT NULL,
    PRIMARY KEY (finding, repo)
);
CREATE INDEX exposures_by_repo ON exposures (repo);

CREATE TABLE variant_repos (
    hunt    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    repo    TEXT NOT NULL,
    problem TEXT NOT NULL,
    run_id  TEXT NOT NULL,
    hits    BYTEA NOT NULL,
    PRIMARY KEY (hunt, repo)
);
CREATE INDEX variant_repos_by_repo ON variant_repos (repo);

CREATE TABLE shapes (
    finding TEXT PRIMARY KEY,
    repo    TEXT NOT NULL,
    exact   TEXT NOT NULL,
    near    TEXT NOT NULL
);
CREATE INDEX shapes_by_exact ON shapes (exact);
CREATE INDEX shapes_by_repo ON shapes (repo);

-- What a grouper made of a shape, which it saw in repo. Shapes with one same_as are one flaw.
CREATE TABLE shape_verdicts (
    exact   TEXT PRIMARY KEY,
    repo    TEXT NOT NULL,
    same_as TEXT NOT NULL
);
CREATE INDEX shape_verdicts_by_group ON shape_verdicts (same_as);
