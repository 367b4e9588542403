package fleet

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

// DependentsQuery asks who uses a package.
type DependentsQuery struct {
	Package   string `json:"package,omitempty" jsonschema:"its name; without one, every package that another of your repositories publishes"`
	Ecosystem string `json:"ecosystem,omitempty" jsonschema:"such as npm, PyPI or Go"`
	Below     string `json:"below,omitempty" jsonschema:"only versions before this one, and those that are not known"`
	After     string `json:"after,omitempty"`
	Limit     int    `json:"limit,omitempty"`
}

// Dependent is one use of a package.
type Dependent struct {
	catalog.RepoPackage
	// Publishers names the caller's repositories that publish the package.
	Publishers []string `json:"publishers,omitempty"`
	// Unsure says that it is listed because its version could not be compared.
	Unsure bool `json:"unsure,omitempty"`
}

// Dependents is part of a list of uses.
type Dependents struct {
	Page[Dependent]
	// Unread counts the caller's repositories whose packages have not been read in full, and which may use it too.
	Unread int `json:"unread"`
}

var versionPattern = regexp.MustCompile(`^\d[\w.+!~-]{0,200}$`)

func (q DependentsQuery) filter(who access.Principal) (catalog.PackageFilter, error) {
	f := catalog.PackageFilter{Teams: who.VisibleTeams(), Keys: map[string]string{}}
	for _, ecosystem := range deps.Ecosystems() {
		if strings.EqualFold(ecosystem, q.Ecosystem) {
			f.Ecosystem = ecosystem
		}
		if q.Package != "" {
			f.Keys[ecosystem] = deps.Normalize(ecosystem, q.Package)
		}
	}
	switch {
	case q.Ecosystem != "" && f.Ecosystem == "":
		return f, fault.Invalid.New("the ecosystem is one of %s, not %q", strings.Join(deps.Ecosystems(), ", "), contract.Clip(q.Ecosystem, 40))
	case q.Below != "" && q.Package == "":
		return f, fault.Invalid.New("a version needs a package: name one")
	case q.Below != "" && !versionPattern.MatchString(q.Below):
		return f, fault.Invalid.New("%q is no version: give one such as 2.17.1, with no < or ^", contract.Clip(q.Below, 40))
	}
	return f, nil
}

// offsetOf reads the cursor of a list that is paged by position.
func offsetOf(after string) (int, error) {
	offset, err := strconv.ParseUint(cmp.Or(after, "0"), 10, 30)
	if err != nil {
		return 0, fault.Invalid.Wrap(catalog.ErrCursor)
	}
	return int(offset), nil
}

// ListDependents says which of the caller's repositories use a package, as of their newest tracked runs.
func (s *Service) ListDependents(ctx context.Context, who access.Principal, q DependentsQuery) (Dependents, error) {
	out := Dependents{Page: Page[Dependent]{Items: []Dependent{}}}
	q.Package, q.Below = strings.TrimSpace(q.Package), strings.TrimPrefix(strings.TrimSpace(q.Below), "v")
	filter, invalid := q.filter(who)
	offset, err := offsetOf(q.After)
	if err = cmp.Or(who.Require(access.Read), invalid, err); err == nil {
		err = s.currentRepos(ctx)
	}
	if err != nil {
		return out, err
	}
	all, err := s.dependents(ctx, filter, q.Below)
	if err != nil {
		return out, err
	}
	end := min(len(all), offset+pageSize(q.Limit))
	if out.Items = append(out.Items, all[min(offset, end):end]...); end < len(all) {
		out.Next = strconv.Itoa(end)
	}
	out.Unread, err = s.Catalog.Uninventoried(ctx, filter.Teams)
	return out, err
}

func (s *Service) dependents(ctx context.Context, filter catalog.PackageFilter, below string) (all []Dependent, err error) {
	uses, err := s.Catalog.Packages(ctx, filter)
	if err != nil {
		return nil, err
	}
	filter.Publishes = true
	published, err := s.Catalog.Packages(ctx, filter)
	publishers := map[[2]string][]string{}
	for _, p := range published {
		key := [2]string{p.Ecosystem, p.Key}
		publishers[key] = slices.Compact(append(publishers[key], p.RepoName))
	}
	for _, use := range uses {
		d := Dependent{RepoPackage: use, Publishers: publishers[[2]string{use.Ecosystem, use.Key}]}
		if below != "" {
			order, err := deps.Compare(use.Ecosystem, use.Version, below)
			if d.Unsure = err != nil || !versionPattern.MatchString(strings.TrimPrefix(use.Version, "v")); !d.Unsure && order >= 0 {
				continue
			}
		}
		all = append(all, d)
	}
	return all, err
}
