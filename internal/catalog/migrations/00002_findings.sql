-- Every table but finding_counter has a repo column, by which one repository is purged.

-- +goose Up
CREATE TABLE findings (
    id                TEXT PRIMARY KEY,
    -- Rises in the order in which findings first appear.
    seq               BIGINT NOT NULL,
    repo              TEXT NOT NULL,
    repo_name         TEXT NOT NULL,
    team              TEXT NOT NULL,
    fingerprint       TEXT NOT NULL,
    -- open, dismissed, fixed, refuted or untracked. Only open ones want someone's work.
    state             TEXT NOT NULL,
    verdict           TEXT NOT NULL,
    title             TEXT NOT NULL,
    -- severity and priority are a person's where one has changed the original.
    severity          TEXT NOT NULL,
    priority          TEXT NOT NULL,
    original_severity TEXT NOT NULL,
    original_priority TEXT NOT NULL,
    -- Findings weigh 10 (informational) to 50 (critical), leads 1 (later) to 3 (now), others 0.
    weight            BIGINT NOT NULL,
    cwe               TEXT NOT NULL,
    class             TEXT NOT NULL,
    file              TEXT NOT NULL,
    line              BIGINT NOT NULL,
    question          TEXT NOT NULL,
    -- In lower case, with a space before and after each.
    owners            TEXT NOT NULL,
    assignee          TEXT NOT NULL,
    ticket            TEXT NOT NULL,
    -- The kind of the standing decision, and whether another awaits a second person.
    triage            TEXT NOT NULL,
    pending           BOOLEAN NOT NULL,
    revision          TEXT NOT NULL,
    run_id            TEXT NOT NULL,
    run_number        BIGINT NOT NULL,
    commit_id         TEXT NOT NULL,
    first_seen        BIGINT NOT NULL,
    -- When it last became open, or became a finding after being a lead. due counts from then.
    opened            BIGINT NOT NULL,
    last_seen         BIGINT NOT NULL,
    fixed             BIGINT NOT NULL,
    due               BIGINT NOT NULL,
    -- What a search looks in, in lower case.
    words             TEXT NOT NULL,
    UNIQUE (repo, fingerprint)
);
CREATE INDEX findings_by_fingerprint ON findings (fingerprint);
CREATE INDEX findings_pending ON findings (state) WHERE pending;
-- One index for each order. Each holds every filtered column, so that a list reads only the rows that it returns.
CREATE INDEX findings_by_weight ON findings (state, weight, seq, team, class, due, assignee, owners, words);
CREATE INDEX findings_by_seq ON findings (state, seq, weight, team, class, due, assignee, owners, words);
CREATE INDEX findings_by_due ON findings (state, due, seq, weight, team, class, assignee, owners, words) WHERE due > 0;

-- number is that of the newest run that set the repository's state. Name and team date from named.
CREATE TABLE finding_repos (
    repo      TEXT PRIMARY KEY,
    repo_name TEXT NOT NULL,
    team      TEXT NOT NULL,
    named     BIGINT NOT NULL,
    number    BIGINT NOT NULL
);

-- was, was_weight, state and weight describe the finding before and after the event.
CREATE TABLE finding_events (
    seq        BIGINT PRIMARY KEY,
    repo       TEXT NOT NULL,
    team       TEXT NOT NULL,
    finding    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    was        TEXT NOT NULL,
    was_weight BIGINT NOT NULL,
    state      TEXT NOT NULL,
    weight     BIGINT NOT NULL,
    verdict    TEXT NOT NULL,
    severity   TEXT NOT NULL,
    priority   TEXT NOT NULL,
    actor      TEXT NOT NULL,
    run_id     TEXT NOT NULL,
    note       TEXT NOT NULL,
    happened   BIGINT NOT NULL
);
CREATE INDEX finding_events_by_finding ON finding_events (finding, seq);
CREATE INDEX finding_events_by_repo ON finding_events (repo, seq);
CREATE INDEX finding_events_by_team ON finding_events (team, seq);
CREATE INDEX finding_events_by_run ON finding_events (run_id, seq);

CREATE TABLE triage (
    seq         BIGINT PRIMARY KEY,
    repo        TEXT NOT NULL,
    finding     TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    revision    TEXT NOT NULL,
    kind        TEXT NOT NULL,
    -- pending, standing, lapsed or withdrawn.
    status      TEXT NOT NULL,
    reason      TEXT NOT NULL,
    severity    TEXT NOT NULL,
    priority    TEXT NOT NULL,
    actor       TEXT NOT NULL,
    approver    TEXT NOT NULL,
    created     BIGINT NOT NULL,
    expires     BIGINT NOT NULL
);
CREATE INDEX triage_by_finding ON triage (finding, seq);
CREATE INDEX triage_by_repo ON triage (repo, status);
CREATE INDEX triage_by_expiry ON triage (expires) WHERE expires > 0 AND status IN ('pending', 'standing');

CREATE TABLE spot_checks (
    finding TEXT PRIMARY KEY,
    repo    TEXT NOT NULL,
    team    TEXT NOT NULL,
    verdict TEXT NOT NULL,
    agree   BOOLEAN NOT NULL
);
CREATE INDEX spot_checks_by_repo ON spot_checks (repo);

-- The last seq given out in the tables above. A purge never makes it go back, so cursors stay good.
CREATE TABLE finding_counter (seq BIGINT NOT NULL);
INSERT INTO finding_counter (seq) VALUES (0);
