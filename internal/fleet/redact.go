package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/dispatch"
)

// anonymous keeps the load and the limits of the fleet, and drops what only an administrator should
// know: the names of accounts and machines, what is mounted on workers, and the providers' own words.
func anonymous(status dispatch.Status) dispatch.Status {
	provider := func(account string) string {
		name, _, _ := strings.Cut(account, ":")
		return name
	}
	if status.Leader != "" {
		status.Leader = "a coordinator"
	}
	status.Workers, status.Governor, status.Holds = slices.Clone(status.Workers), slices.Clone(status.Governor), slices.Clone(status.Holds)
	for i, w := range status.Workers {
		status.Workers[i] = dispatch.WorkerStatus{Name: fmt.Sprintf("worker %d", i+1), Slots: w.Slots, Busy: w.Busy, Sandbox: w.Sandbox, Draining: w.Draining, Heard: w.Heard}
	}
	for i, limits := range status.Governor {
		status.Governor[i].Account = provider(limits.Account)
	}
	for i, hold := range status.Holds {
		if hold.Account != "" {
			status.Holds[i].Account, status.Holds[i].Reason = provider(hold.Account), "the provider takes no calls for now"
		}
	}
	return status
}
