package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// repository is made of the stories of its files. One with none does not exist, and so cannot be reached.
type repository struct {
	name, team string
	files      []string
}

var repositories = []repository{
	{"acme/pay-api", "payments", []string{"api/refunds.py", "api/search.py", "api/hooks.py", "api/health.py"}},
	{"acme/pay-ledger", "payments", []string{"server/orders.go", "server/download.go", "server/admin.go"}},
	{"acme/pay-receipts", "payments", []string{"api/health.py", "server/orders.go"}},
	{"acme/accounts", "identity", []string{"server/reset.go", "server/admin.go", "src/login.js", "server/orders.go"}},
	{"acme/sso-gateway", "identity", []string{"src/login.js", "api/health.py"}},
	{"acme/shop-web", "storefront", []string{"src/reviews.js", "src/cart.js", "src/login.js"}},
	{"acme/shop-catalog", "storefront", []string{"api/search.py", "api/health.py"}},
	{"acme/shop-cart", "storefront", []string{"src/cart.js"}},
	{"acme/exports", "data", []string{"server/download.go", "api/hooks.py"}},
	{"acme/partner-import", "data", []string{"jobs/legacy_import.py", "api/health.py"}},
	{"acme/warehouse-sync", "data", nil},
	{"acme/legal-archive", "data", []string{"api/health.py"}},
	{"acme/labs-prototype", "", []string{"src/cart.js"}},
}

const configuration = `models:
  default:  {model: anthropic/claude-sonnet-5-6, base_url: "%[1]s"}
  verifier: {model: openai/gpt-6.2-sol, base_url: "%[1]s/v1"}
audit: {max_cost: 10}
quota: {usd: 60, per: month}
teams:
  payments:   {quota: {usd: 20, per: month, kept_for_people: 0.2}, weight: 2}
  identity:   {quota: {usd: 15, per: month}}
  storefront: {quota: {usd: 15, per: month, runs: 100}}
  data:       {quota: {usd: 10, per: month}}
repos:
  - {match: acme/pay-api, importance: 10}
  - {match: "acme/legal-*", models: []}
sweeps:
  weekly: {schedule: "0 2 * * 6", timezone: Europe/London, teams: [payments, identity, storefront, data]}
sources:
`

func (d *demo) folder(repo string) string { return filepath.Join(d.dir, "git", repo) }

// makeEstate writes the configuration, and makes the repositories as they are before the first sweep.
func (d *demo) makeEstate(simulator string) error {
	var config strings.Builder
	fmt.Fprintf(&config, configuration, simulator)
	for _, repo := range repositories {
		fmt.Fprintf(&config, "  - git: {url: %q, name: %s, team: %q}\n", d.folder(repo.name), repo.name, repo.team)
		if repo.files == nil {
			continue
		}
		if err := d.git(d.dir, "init", "--quiet", "--initial-branch=main", "--template=", d.folder(repo.name)); err != nil {
			return err
		}
		for _, file := range repo.files {
			if err := d.write(change{repo.name, file, !addedLater(repo.name, file)}); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(d.dir, "fleet.yaml"), []byte(config.String()), 0o600)
}

// change gives a file its flaw, or mends it.
type change struct {
	repo, file string
	flawed     bool
}

func (d *demo) write(c change) error {
	code, path := d.stories[c.file].Code, filepath.Join(d.folder(c.repo), c.file)
	if !c.flawed {
		code = d.stories[c.file].fixed()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(code), 0o644); err != nil {
		return err
	}
	if err := d.git(d.folder(c.repo), "add", "--all"); err != nil {
		return err
	}
	return d.git(d.folder(c.repo), "-c", "user.name=demo", "-c", "user.email=demo@example.com", "commit", "--quiet", "--message=Change "+c.file)
}

func (d *demo) git(dir string, args ...string) error {
	git := exec.Command("git", args...)
	git.Dir, git.Env = dir, d.environment()
	if output, err := git.CombinedOutput(); err != nil {
		return fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}
