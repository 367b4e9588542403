-- Gives each repository called acme/... a past: 40 findings, and four weekly audits with their spend.
-- One real audit must exist, whose request and progress the others share.
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39) SELECT i FROM n;
CREATE TEMP TABLE clock AS SELECT unixepoch() * 1000000 AS now, 86400000000 AS day;
CREATE TEMP TABLE r AS SELECT rowid AS k, id, name, team FROM repos WHERE name LIKE 'acme/%';
CREATE TEMP TABLE f AS SELECT r.*, i, 1000 + k * 40 + i AS seq, now - (k * 31 + i * 17) % 120 * day - k AS opened, day, now,
    CASE WHEN i % 10 = 0 THEN 'fixed' WHEN i = 1 THEN 'dismissed' ELSE 'open' END AS state,
    CASE WHEN i % 4 = 3 THEN 1 + k % 3 ELSE 10 * (1 + (k + i) % 5) END AS weight FROM r, n, clock;

INSERT INTO findings (id, seq, repo, repo_name, team, fingerprint, state, verdict, title, severity, priority, original_severity, original_priority,
    weight, cwe, class, file, line, question, owners, assignee, ticket, triage, pending, revision, run_id, run_number, commit_id,
    first_seen, opened, last_seen, fixed, due, words)
SELECT 'f-' || seq, seq, id, name, team, 'print-' || seq, state, iif(weight < 10, 'needs_validation', 'confirmed'), title, severity, priority, severity, priority,
    weight, 'CWE-89', 'Class ' || (k + i) % 12, file, i + 1, iif(weight < 10, 'Is it reachable as deployed?', ''), ' @acme/' || team || ' ', '', '',
    iif(state = 'dismissed', 'false_positive', ''), seq % 2003 = 0, 'revision', 'run-' || k || '-0', 4, 'commit',
    opened, opened, now, iif(state = 'fixed', (opened + now) / 2, 0), iif(weight > 10, opened + (60 - weight) * 2 * day, 0), lower('cwe-89 ' || file || ' ' || title)
FROM (SELECT *, 'A parameter of handler ' || seq || ' reaches the query unquoted' AS title, 'internal/service/handler' || i || '.go' AS file,
    CASE weight WHEN 10 THEN 'informational' WHEN 20 THEN 'low' WHEN 30 THEN 'medium' WHEN 40 THEN 'high' WHEN 50 THEN 'critical' ELSE '' END AS severity,
    CASE weight WHEN 1 THEN 'later' WHEN 2 THEN 'soon' WHEN 3 THEN 'now' ELSE '' END AS priority FROM f);
INSERT INTO finding_events (seq, repo, team, finding, kind, was, was_weight, state, weight, verdict, severity, priority, actor, run_id, note, happened)
SELECT seq, repo, team, id, 'new', '', 0, state, weight, verdict, severity, priority, '', run_id, '', opened FROM findings WHERE seq > 1000;
INSERT OR REPLACE INTO finding_repos (repo, repo_name, team, named, number) SELECT id, name, team, 0, 4 FROM r;
INSERT INTO open_findings (team, class, weight, n) SELECT team, class, weight, COUNT(*) FROM findings WHERE state = 'open' AND seq > 1000 GROUP BY 1, 2, 3;
INSERT OR REPLACE INTO due_findings (day, team, n) SELECT due / 86400000000, team, COUNT(*) FROM findings WHERE state = 'open' AND due > 0 GROUP BY 1, 2;
INSERT OR REPLACE INTO finding_days (day, team, weight, growth, fixes, took)
SELECT opened / day, team, weight, SUM(state = 'open'), SUM(state = 'fixed'), 86400 * SUM(state = 'fixed') FROM f GROUP BY 1, 2, 3;

CREATE TEMP TABLE audits AS SELECT r.*, i, 'run-' || k || '-' || i AS run, now - i * 7 * day AS ended, (k * 7919 + i) % 3000000 AS cost,
    date('now', 'start of month', '+' || (i * 7 + k % 7) || ' days') AS date FROM r, n, clock WHERE i < 4;
INSERT INTO runs (id, seq, kind, repo, repo_name, number, team, origin, sweep, request_key, idempotency_key, actor, profile, ref, commit_id,
    snapshot, tracked, state, max_cost, spent, created, updated, ended, request, progress)
SELECT run, 1000 + (3 - i) * 10000 + k, 'audit', a.id, name, 4 - i, a.team, 'sweep', 'sweep-' || i, run, '', '', 'standard', 'main', 'commit',
    '', TRUE, 'complete', 50000000, cost, a.ended, a.ended, a.ended, request, progress FROM audits a, (SELECT request, progress FROM runs LIMIT 1);
UPDATE repos SET coverage = iif(rowid % 10 = 0, 'partial', 'complete'), last_run = 'run-' || rowid || '-0', last_audited = (SELECT now FROM clock), last_profile = 'standard'
WHERE name LIKE 'acme/%';
INSERT INTO sweeps (id, name, workflow, actor, state, planned, max_parallel, created, deadline, ended)
SELECT 'sweep-' || i, 'weekly', '', '', 'finished', TRUE, 32, ended, ended, ended FROM audits GROUP BY i;
INSERT INTO sweep_items (sweep, repo, repo_name, team, turn, profile, outcome, run_id, spent) SELECT 'sweep-' || i, id, name, team, k, 'standard', 'complete', run, cost FROM audits;
INSERT INTO sweep_totals (sweep, team, outcome, repos, spent) SELECT sweep, team, outcome, COUNT(*), SUM(spent) FROM sweep_items GROUP BY 1, 2, 3;
INSERT INTO audit_costs (run_id, repo, team, kind, ended, spent, carried, saved) SELECT run, id, team, '', unixepoch(date) * 1000000, cost, TRUE, cost FROM audits;
INSERT OR REPLACE INTO team_usage (day, team, role, model, cost, uncached, calls)
SELECT date, team, 'role ' || n.i, 'model ' || n.i % 2, SUM(cost) / 6, SUM(cost), COUNT(*) FROM audits, n WHERE n.i < 6 GROUP BY 1, 2, 3;
INSERT INTO repo_usage (month, team, repo, cost, uncached, calls) SELECT substr(date, 1, 7), team, id, SUM(cost), 6 * SUM(cost), 24 FROM audits GROUP BY id;
