package catalog_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
)

func TestPackagesLeadFromALibraryToItsConsumers(t *testing.T) {
	catalogtest.Each(t, func(t *testing.T, c *catalog.Catalog) {
		ctx := t.Context()
		check := func(what string, got, want any, err error) {
			t.Helper()
			if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%s: got %v, want %v: %v", what, got, want, err)
			}
		}
		audit := func(id, repo, inventory string, packages ...catalog.Package) catalog.Run {
			run, err := c.CreateRun(ctx, catalog.Run{ID: id, Kind: "audit", Repo: repo, RepoName: repo, Team: repo + "-team", Origin: catalog.FromPerson, Tracked: true}, nil)
			check("index", 0, 0, errors.Join(err, c.IndexPackages(ctx, run, catalog.Inventory{Digest: inventory, Packages: packages}), c.EndRun(ctx, id, catalog.Complete, "", "", false)))
			return run
		}
		versions := func(f catalog.PackageFilter) (all []string) {
			uses, err := c.Packages(ctx, f)
			check("list", 0, 0, err)
			for _, use := range uses {
				all = append(all, use.Repo+"@"+use.Version)
			}
			return all
		}
		db := func(version string) catalog.Package {
			return catalog.Package{Ecosystem: "npm", Name: "db", Key: "db", Version: version, Publishes: version == ""}
		}
		in := sighted("lib", 1, flaw("a", "high"))
		in.Run = audit("l1", "lib", "x", db(""))
		older := audit("a1", "app", "old", db("1.0.0"))
		audit("a2", "app", "new", db("1.1.0"), catalog.Package{Ecosystem: "PyPI", Name: "db", Key: "db", Version: "9"})
		err := c.IndexPackages(ctx, older, catalog.Inventory{Digest: "old", Packages: []catalog.Package{db("1.0.0")}})
		check("the newest inventory", versions(catalog.PackageFilter{}), "[app@1.1.0]", err)
		check("by name", versions(catalog.PackageFilter{Keys: map[string]string{"PyPI": "db"}}), "[app@9]", nil)
		check("an unseen publisher", versions(catalog.PackageFilter{Teams: []string{"app-team"}}), "[]", nil)

		id := catalog.FindingID("lib", in.Records[0].Fingerprint)
		err = errors.Join(c.IndexFindings(ctx, in), c.SetLibraryFlaw(ctx, id, "l1", []catalog.Package{db("")}),
			c.SetExposure(ctx, "app", catalog.Exposure{Finding: id, Why: catalog.WhyRefuted}), c.SetFlawAbsent(ctx, "lib", "q", true),
			c.SetHuntedRepos(ctx, "l1", catalog.HuntedRepo{NamedRepo: catalog.NamedRepo{Repo: "app"}}))
		uses, errUses := c.FlawUses(ctx, catalog.FlawUseFilter{Library: "lib", Teams: []string{"app-team"}})
		check("uses", len(uses), 1, errors.Join(err, errUses))
		check("the use", []any{uses[0].Repo, uses[0].Version, uses[0].Why, uses[0].Described}, "[app 1.1.0 refuted l1]", nil)
		absent, err := c.FlawAbsent(ctx, "lib", "q")
		check("absent", absent, true, err)
		_, errHunted := c.HuntedRepos(ctx, "l1", []string{"app-team"})
		_, errUnread := c.Uninventoried(ctx, []string{"app-team"})
		indexed, err := c.IndexedRepos(ctx, catalog.FindingScope{})
		check("indexed", len(indexed), 2, errors.Join(err, errHunted, errUnread, c.PurgeRepo(ctx, "lib")))
		uses, err = c.FlawUses(ctx, catalog.FlawUseFilter{})
		check("after a purge", len(uses), 0, err)
	})
}
