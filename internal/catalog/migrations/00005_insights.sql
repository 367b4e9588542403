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

-- The next three sum findings and finding_events by team. Their days count from 1970.
CREATE TABLE open_findings (
    team   TEXT NOT NULL,
    class  TEXT NOT NULL,
    weight BIGINT NOT NULL,
    n      BIGINT NOT NULL,
    PRIMARY KEY (weight, class, team)
);

-- growth is the change in the number that are open. took sums the seconds from opening to fixing.
CREATE TABLE finding_days (
    day    BIGINT NOT NULL,
    team   TEXT NOT NULL,
    weight BIGINT NOT NULL,
    growth BIGINT NOT NULL,
    fixes  BIGINT NOT NULL,
    took   BIGINT NOT NULL,
    PRIMARY KEY (day, weight, team)
);

CREATE TABLE due_findings (
    day  BIGINT NOT NULL,
    team TEXT NOT NULL,
    n    BIGINT NOT NULL,
    PRIMARY KEY (day, team)
);
CREATE INDEX findings_by_repo_state ON findings (repo, state, weight);
