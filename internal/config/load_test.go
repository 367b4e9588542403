package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/task"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) *Fleet {
	t.Helper()
	f, err := Load(write(t, text), env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

const sample = `# Zoë's fleet
models:
  default: {model: anthropic/claude-sonnet-5-6, prices: {input: 2, output: 10.5}}
teams:
  payments: &team
    repos: acme/pay-*
    quota: {usd: 500.25, per: week}
  web:
    <<: *team
    weight: 3
    quota: [{runs: 4}, {tokens: 1_000_000, per: day}]
repos:
  - match: "*"
    branch: 1.10
    notes: |
      Faces the internet.
      Behind a gateway.
sweeps:
  weekly: {schedule: "0 2 * * 7", deadline: 1d12h, paused: yes}
due: {high: never}
`

func TestValuesAndDefaults(t *testing.T) {
	f := load(t, sample)
	equal(t, "quotas", f.Quotas(), []Quota{
		{Team: "payments", Per: "week", USD: 500_250_000}, {Team: "web", Per: "month", Runs: 4},
		{Team: "web", Per: "day", Tokens: 1e6}, {Team: Unassigned, Per: "month", USD: model.Dollars(100)},
	})
	equal(t, "weights", f.Weights(), map[string]int{"payments": 1, "web": 3, Unassigned: 1})
	equal(t, "merged key", f.Teams["web"].Repos, Globs{"acme/pay-*"})
	equal(t, "sweep", f.Sweeps["weekly"], Sweep{Schedule: "0 2 * * 7", Timezone: "UTC", MaxParallel: 32, Deadline: 36 * time.Hour, CatchUp: day, Paused: true})
	equal(t, "due", []time.Duration{f.Due.For(contract.Critical), f.Due.For(contract.High)}, []time.Duration{7 * day, 0})
	equal(t, "price", f.Models["default"].Prices.Output, model.Dollars(10.5))
	s := f.SettingsFor("acme/x")
	equal(t, "settings", []string{s.Branch, s.Notes, s.MaxCost.String()}, []string{"1.10", "Faces the internet.\nBehind a gateway.\n", "$50.00"})
}

func TestSavedFormsReadAlike(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	forms := map[string]string{"crlf": crlf, "bom": "\uFEFF" + crlf, "markers": "---\n" + sample + "...\n", "no last line end": strings.TrimSpace(sample)}
	for name, order := range map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		forms[name] = text
	}
	want := load(t, sample)
	for name, text := range forms {
		got := load(t, text)
		got.Path = want.Path
		equal(t, name, got, want)
	}
}

func TestEmptyFilesGiveTheDefaults(t *testing.T) {
	want, err := Load("", env{}.get)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"{}", "# nothing yet\n", "---\n", "teams:\n  # none\naudit:\n"} {
		got := load(t, text)
		got.Path = ""
		equal(t, text, got, want)
	}
}

func TestFaults(t *testing.T) {
	secret := "gh" + "p_" + strings.Repeat("aB3", 12)
	for text, want := range map[string]string{
		"audit: {}\nsweps: {}":                         `2: sweps: unknown key: did you mean "sweeps"?`,
		"worker:\n  slots: many":                       "2: worker.slots: expected a whole number",
		"worker:\n  slots: 1.5":                        "2: worker.slots: expected a whole number",
		"worker:\n  slots:":                            "2: worker.slots: has no value",
		"worker:\n\tslots: 3":                          "2: this line is indented with a tab",
		"worker:\n  slots: 3\n\tdrain: 1m":             "3: this line is indented with a tab",
		"":                                             "the file is empty",
		"a: " + strings.Repeat("[", 99):                "1: the values are nested",
		"worker: [1]":                                  "1: worker: expected keys with values",
		"teams:\n  a: {}\n  a: {}":                     "3: duplicate key",
		"worker: {slots: 1, slots: 2}":                 "1: duplicate key",
		"teams:\n  a: {}\n  \"a\": {}":                 "3: duplicate key",
		"teams:\n  Pay: {}\n  pay: {}":                 "3: teams.pay: differs",
		"teams:\n  unassigned: {}":                     "2: teams.unassigned: this name is kept",
		"teams:\n  a b: {}":                            "2: teams.a b: a name has",
		"audit: {}\n---\nworker: {slots: 1}":           "3: a second YAML document",
		"format: 2\nnewer: 1":                          "1: format: the file has format 2",
		"audit: {}\n# caf\xe9":                         "2: this is not UTF-8",
		"quota:\n  usd: 0":                             "2: quota[0].usd: must be above zero",
		"quota:\n  usd: 1,000":                         "2: quota[0].usd: expected dollars",
		"quota: {usd: 1,000}":                          "1: quota[0].000: unknown key",
		"quota: {per: day}":                            "1: quota[0]: limits nothing",
		"quota:\n  runs: 1\n  per: year":               "3: quota[0].per: unknown period",
		"quota: {runs: 1, kept_for_people: 20}":        "1: quota[0].kept_for_people: is a share",
		"retention:\n  snapshots: 30":                  "2: retention.snapshots: expected a duration",
		"retention:\n  snapshots: 0":                   "2: retention.snapshots: expected a duration",
		"retention:\n  snapshots: 999999999999d":       "2: retention.snapshots: expected a duration",
		"sweeps:\n  w:\n    schedule: 0 25 * * *":      "3: sweeps.w.schedule: not a cron line",
		"sweeps:\n  w:\n    schedule: 0 0 30 2 *":      "3: sweeps.w.schedule: there is no such date",
		"sweeps:\n  w:\n    timezone: Mars/Base":       "3: sweeps.w.timezone: unknown time zone",
		"sweeps:\n  w:\n    profile: deep":             "3: sweeps.w.profile: the deep profile needs a model",
		"teams: {pay: {}}\nsweeps:\n  w: {teams: pai}": `3: sweeps.w.teams[0]: unknown team "pai": did you mean "pay"?`,
		"repos:\n  - match: 'a/[x'":                    "2: repos[0].match[0]: \"a/[x\" is not a valid glob",
		"repos:\n  - match: *-api":                     "put it in quotes",
		"repos:\n  - match: a\n    models:":            "3: repos[0].models: has no value",
		"repos:\n  - {match: a, models: [local]}":      "2: repos[0].models[0]: unknown model",
		"repos:\n  - {match: a, paths: {path: ../x}}":  "2: repos[0].paths[0].path: expected one folder",
		"models:\n  verifer: {model: openai/x}":        `did you mean "verifier"?`,
		"models:\n  verifier: {model: openai/x}":       "1: models: there is no model for recon",
		"models:\n  default: {model: x}":               "2: models.default: ",
		"models: {default: {prices: &p {long: *p}}}":   "expand too far",
		"sources:\n  - {}":                             "2: sources[0]: an entry has exactly one",
		"s3:\n  bucket: b":                             "1: s3.endpoint: is required",
		"rules:\n  disable: {rule: none, reason: x}":   "1: rules: ",
		"oidc: {issuer: 'https://a', client_id: b}":    "1: oidc: needs public_url",
		"notifications:\n  - webhook: {url_env: U}":    "2: notifications[0].webhook.secret_env: is required",

		"sources:\n  - github: {org: a, url: 'http://git.example.com'}":        "2: sources[0].github.url: http would send",
		"sources:\n  - github: {org: a, token: " + secret + "}":                "2: sources[0].github.token: a secret does not belong",
		"sources:\n  - github: {org: a, token_env: " + secret + "}":            "2: sources[0].github.token_env: expected the name",
		"sources:\n  - github: {org: a, token:" + secret + "}":                 "2: sources[0].github",
		"sources:\n  - github: {org: a, token_env: \"" + secret + "}":          "2: ",
		"sources:\n  - git: {url: 'https://" + secret + "@h.example/a'}":       "2: sources[0].git.url: the URL holds",
		"database:\n  url: postgres://u:" + secret + "@db.example/d":           "2: database.url: the URL holds a password",
		"nats:\n  url: nats://" + secret + "@n.example":                        "2: nats.url: the URL holds",
		"notifications:\n  - slack: {url: 'https://h.example/" + secret + "'}": "2: notifications[0].slack.url: a secret does not belong",
	} {
		_, err := Load(write(t, text+"\n"), env{}.get)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "fleet.yaml:") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		} else if strings.Contains(err.Error(), secret) {
			t.Errorf("the secret is in %v", err)
		}
	}
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	text := "teams:\n  t0: &a0 {}\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("  t%d: &a%d {<<: [%s{}]}\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	if _, err := Load(write(t, text), env{}.get); err == nil || !strings.Contains(err.Error(), "expand too far") {
		t.Errorf("got %v", err)
	}
}

func TestPathsStartAtTheFile(t *testing.T) {
	f := load(t, `sources: [{csv: {file: 'lists\repos.csv'}}, {git: {url: ../a.git}}, {git: {url: "git@h.example:a/b"}}]`)
	dir := filepath.Dir(f.Path)
	equal(t, "paths", []string{f.Sources[0].CSV.File, f.Sources[1].Git.URL, f.Sources[2].Git.URL},
		[]string{dir + "/lists/repos.csv", filepath.Dir(dir) + "/a.git", "git@h.example:a/b"})
}

func TestVariables(t *testing.T) {
	e := env{
		"AUDITFLEET_NATS_URL": "nats://n.example", "AUDITFLEET_S3_BUCKET": "other", "AUDITFLEET_S3_WORKLOAD_IDENTITY": "true",
		"AUDITFLEET_WORKER_DRAIN": "30s", "AUDITFLEET_SANDBOX_LIMITS_MEMORY_MB": "512", "AUDITFLEET_MODEL": "openai/x",
		"AUDITFLEET_DATABASE_URL": "postgres://u:hidden@db.example/d",
	}
	f, err := Load(write(t, "s3: {endpoint: 'https://s3.example', bucket: b}"), e.get)
	if err != nil {
		t.Fatal(err)
	}
	dsn, err := f.Database.DSN(e.get)
	equal(t, "values", []any{f.NATS.URL, f.S3.Bucket, f.S3.WorkloadIdentity, f.Worker.Drain, f.Sandbox.Limits.MemoryMB, f.Models["default"].Model, dsn, err},
		[]any{"nats://n.example", "other", true, 30 * time.Second, 512, "openai/x", e["AUDITFLEET_DATABASE_URL"], nil})
	if strings.Contains(fmt.Sprint(f), "hidden") {
		t.Error("the Fleet holds the database's password")
	}
	if _, err := f.Database.DSN(env{}.get); err == nil {
		t.Error("an empty variable fell back on the embedded database")
	}
	if _, err := Load("", env{"AUDITFLEET_WORKER_SLOTS": "0"}.get); err == nil || !strings.HasPrefix(err.Error(), "AUDITFLEET_WORKER_SLOTS: must be above zero") {
		t.Errorf("got %v", err)
	}
}

func TestModelsAndProfiles(t *testing.T) {
	f := load(t, `
models:
  default: {model: openai/usual}
  verifier: {model: openai/strict}
  local: {model: compatible/local, base_url: "http://llm.example/v1"}
repos:
  - {match: "acme/*", profile: deep, exclude: a}
  - {match: "ACME/hsm", models: [local], exclude: b}
  - {match: mixed, models: [local, verifier]}
  - {match: legal, models: []}
`)
	for repo, want := range map[string]string{
		"other/x": "usual strict quick", "acme/x": "usual strict deep", "acme/hsm": "local local deep",
		"acme/mixed": "local strict deep", "acme/legal": "  scan",
	} {
		s := f.SettingsFor(repo)
		hunter, _ := s.Endpoint("hunter")
		checker, _ := s.Endpoint("checker")
		equal(t, repo, hunter.ID()+" "+checker.ID()+" "+s.ProfileIn(Sweep{Profile: "quick"}), want)
	}
	equal(t, "exclusions", f.SettingsFor("acme/hsm").Exclude, []string{"a", "b"})
	equal(t, "a scan sweep", f.SettingsFor("acme/x").ProfileIn(Sweep{Profile: "scan"}), "scan")
	equal(t, "no sweep", f.SettingsFor("other/x").ProfileIn(Sweep{}), "standard")
}

func TestMirroredNames(t *testing.T) {
	equal(t, "domains", domains, scan.Domains())
	equal(t, "roles", fmt.Sprint(auditRoles), fmt.Sprint(task.AuditRoles))
}

func TestReference(t *testing.T) {
	page, err := ReadText("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) < 8 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		if f, d := load(t, example[1]), defaults(); strings.HasPrefix(example[1], "advisories:") {
			equal(t, "defaults", []any{f.Retention, f.Due, f.Worker, f.Advisories.Refresh}, []any{d.Retention, d.Due, d.Worker, d.Advisories.Refresh})
		}
	}
	for _, key := range keysBelow(reflect.TypeFor[Fleet]()) {
		if !strings.Contains(page, "`"+key+"`") && !strings.Contains(page, " "+key+":") {
			t.Errorf("the page does not describe %s", key)
		}
	}
}

// keysBelow leaves out the sections that have pages of their own.
func keysBelow(t reflect.Type) (keys []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return keysBelow(t.Elem())
	case reflect.Struct:
		for key, field := range fieldsOf(t) {
			if keys = append(keys, key); !slices.Contains([]string{"models", "sandbox", "rules"}, key) {
				keys = append(keys, keysBelow(t.FieldByIndex(field).Type)...)
			}
		}
	}
	return keys
}
