package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// The domains of the built-in scanners.
const (
	Dependencies  = "dependencies"
	Secrets       = "secrets"
	Configuration = "configuration"
	Permissions   = "permissions"
	Data          = "data"
)

// The states of a domain.
const (
	Checked    = "checked"
	Partial    = "partial"
	NotChecked = "not_checked"
)

// Domains lists all domains in the order of a report.
func Domains() []string { return []string{Dependencies, Secrets, Configuration, Permissions, Data} }

// ParseDomains reads flag values, each a domain or several joined by commas, into the order of
// Domains. No values, or "all", give every domain.
func ParseDomains(values []string) ([]string, error) {
	chosen := map[string]bool{"all": len(values) == 0}
	for _, value := range values {
		for name := range strings.SplitSeq(value, ",") {
			name = strings.ToLower(strings.TrimSpace(name))
			if name != "all" && !slices.Contains(Domains(), name) {
				return nil, fmt.Errorf("unknown domain %q: choose from %s", name, strings.Join(Domains(), ", "))
			}
			chosen[name] = true
		}
	}
	return slices.DeleteFunc(Domains(), func(name string) bool { return !chosen["all"] && !chosen[name] }), nil
}

// maxReason bounds a parser's message, which may quote the file.
const maxReason = 300

func gap(path, reason string) contract.Omission {
	return contract.Omission{Path: path, Reason: contract.Clip(contract.Plain(reason), maxReason)}
}

// examined describes a domain that ran: partial if it has gaps.
func examined(domain, detail string, gaps []contract.Omission) contract.DomainResult {
	d := contract.DomainResult{Domain: domain, State: Checked, Detail: detail}
	if len(gaps) > 0 {
		d.State = Partial
		d.Gaps = slices.Compact(slices.SortedFunc(slices.Values(gaps), func(a, b contract.Omission) int {
			return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Reason, b.Reason))
		}))
	}
	return d
}
