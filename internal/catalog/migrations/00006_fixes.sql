-- +goose Up
-- The finding that each run of the kind "fix" is for. Its repository is the run's.
CREATE TABLE fixes (
    run_id      TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    fingerprint TEXT NOT NULL
);
CREATE INDEX fixes_by_finding ON fixes (fingerprint);
