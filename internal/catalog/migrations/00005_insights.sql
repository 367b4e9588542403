-- Totals that the dashboard reads in place of the rows they sum. A month is YYYY-MM, in UTC.

-- +goose Up
CREATE TABLE team_usage (
    day      TEXT NOT NULL,
    team     TEXT NOT NULL,
    role     TEXT NOT NULL,
    model    TEXT NOT NULL,
    cost     BIGINT NOT NULL,
    uncached BIGINT NOT NULL,
    calls    BIGINT NOT NULL,
    PRIMARY KEY (day, team, role, model)
);

CREATE TABLE repo_usage (
    month    TEXT NOT NULL,
    team     TEXT NOT NULL,
    repo     TEXT NOT NULL,
    cost     BIGINT NOT NULL,
    uncached BIGINT NOT NULL,
    calls    BIGINT NOT NULL,
    PRIMARY KEY (month, team, repo)
);
CREATE INDEX repo_usage_by_cost ON repo_usage (month, cost);

-- What each complete audit cost. Audits of one kind asked for the same work.
CREATE TABLE audit_costs (
    run_id  TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    repo    TEXT NOT NULL,
    team    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    ended   BIGINT NOT NULL,
    spent   BIGINT NOT NULL,
    carried BOOLEAN NOT NULL,
    saved   BIGINT NOT NULL
);
CREATE INDEX audit_costs_by_repo ON audit_costs (repo, kind, ended);
CREATE INDEX audit_costs_by_time ON audit_costs (carried, ended, team, saved);
