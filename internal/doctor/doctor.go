// Package doctor checks what an audit needs of a machine and a model, and says how to mend each fault.
package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/model/provider"
	"github.com/auditfleet/auditfleet/internal/sandbox"
)

// State is how a check came out.
type State string

// The states. A Note is something that limits an audit without being broken.
const (
	OK     State = "ok"
	Note   State = "note"
	Failed State = "FAILED"
)

// Check is one thing that was looked at.
type Check struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Git checks the git program.
func Git(ctx context.Context) Check {
	version, err := exec.CommandContext(ctx, "git", "version").Output()
	if err != nil {
		return Check{"git", Failed, err.Error(), "Install git, and put it on PATH."}
	}
	return Check{Name: "git", State: OK, Detail: strings.TrimSpace(string(version))}
}

// Sandbox proves the sandbox's controls, and lists the toolchains that work in it.
func Sandbox(ctx context.Context, config sandbox.Config) []Check {
	host := sandbox.New(ctx, config)
	defer host.Close()
	status := host.Status()
	if !status.Ready {
		return []Check{{"sandbox", Failed, "missing control: " + status.Missing + "; nothing can be confirmed", status.Remedy}}
	}
	checks := []Check{{Name: "sandbox", State: OK, Detail: fmt.Sprintf("all %d probes held", len(status.Probes))}}
	if toolchains := host.Toolchains(ctx); len(toolchains) > 0 {
		return append(checks, Check{Name: "toolchains", State: OK, Detail: strings.Join(toolchains, ", ")})
	}
	return append(checks, Check{"toolchains", Note, "none was found, so checks can only use the shell",
		"Install your languages' toolchains under /usr, or list them in sandbox.mounts."})
}

// Workers checks a fleet's workers.
func Workers(status dispatch.Status) []Check {
	if len(status.Workers) == 0 {
		return []Check{{"workers", Failed, "none is connected", "Start `worker` with the fleet's NATS and S3 settings."}}
	}
	var checks []Check
	for _, w := range status.Workers {
		check := Check{Name: "worker " + w.Name, State: OK, Detail: "sandbox with " + strings.Join(w.Capabilities, ", ")}
		if !w.Sandbox {
			check.State, check.Detail, check.Remedy = Failed, "no sandbox: "+w.SandboxMissing, "That worker's log gives the remedy when it starts."
		}
		checks = append(checks, check)
	}
	return checks
}

const (
	// probeLines make a prefix of about 3,000 tokens, above every provider's minimum for caching.
	probeLines   = 300
	probeOutput  = 256
	probeTimeout = 2 * time.Minute
)

// Model makes two small calls with a prefix that nobody has sent before: the first shows that the
// model answers, and the second that the prompt cache works. They hold no source.
func Model(ctx context.Context, endpoint model.Endpoint, getenv func(string) string, holds []catalog.Hold) []Check {
	name := endpoint.Model + " at " + endpoint.Host()
	if slices.ContainsFunc(holds, func(h catalog.Hold) bool { return h.Account == endpoint.Account() && h.Until.IsZero() }) {
		return []Check{{name, Failed, "the account is held after a policy block", "Settle it with the provider, then run `coordinator status lift " + endpoint.Account() + "`."}}
	}
	usage, err := probe(ctx, endpoint, getenv)
	if err != nil {
		return []Check{{name, Failed, err.Error(), "Check the model's name, its key and the base URL."}}
	}
	checks := []Check{{Name: name, State: OK, Detail: "it answers"}}
	price, priced := endpoint.Price()
	if !priced {
		checks = append(checks, Check{"price", Note, endpoint.Model + " has no known price", "Set its prices in the configuration, so that caps and quotas hold."})
	}
	cache := Check{Name: "prompt cache", State: OK, Detail: fmt.Sprintf("the second call read %d of %d tokens from the cache", usage.CacheRead, usage.Prompt())}
	if usage.CacheRead == 0 {
		cache.State, cache.Remedy = Failed, "Audits will cost several times more. Have the gateway pass cache settings and usage through, or call the provider directly."
		if price.Input == 0 {
			cache.State = Note
		}
	}
	return append(checks, cache)
}

// probe returns the usage of the second call.
func probe(ctx context.Context, endpoint model.Endpoint, getenv func(string) string) (model.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	endpoint.MaxOutputTokens = probeOutput
	client, err := provider.New(ctx, endpoint, getenv)
	if err != nil {
		return model.Usage{}, err
	}
	filler := rand.Text() + "\n" + strings.Repeat("This line only gives the cache something to hold.\n", probeLines)
	request := model.Request{Prefix: &model.Prefix{System: "This is a connection test.", Shared: []string{filler}}, Task: "Reply with the word OK."}
	if _, err := client.Send(ctx, request); err != nil {
		return model.Usage{}, err
	}
	request.Task = "Reply with the word OK once more."
	reply, err := client.Send(ctx, request)
	return reply.Usage, err
}
