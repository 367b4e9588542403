package sim

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Options sets up a Server. The zero value answers at once, with no limit and
// no fault.
type Options struct {
	// Brain defaults to one that answers "OK".
	Brain Brain
	// OnRequest sees every model request, valid or not. It is called
	// concurrently, and must not keep the body after it returns.
	OnRequest func(r *http.Request, body []byte)
	// Now is the clock of limits, windows and caches. It defaults to time.Now.
	Now func() time.Time

	// Latency passes before a response begins, and Generation between its
	// first event and the rest.
	Latency, Generation time.Duration
	// ContextTokens defaults to a million.
	ContextTokens int64
	// NoCache acts as a gateway that defeats prompt caching.
	NoCache bool
	// NoThinking sends no signed reasoning, so history may be rewritten.
	NoThinking bool

	// RPM limits requests a minute, for each model.
	RPM int64
	// TPM limits tokens a minute. Messages counts fresh input and cache writes.
	// The other protocols count the larger of the prompt and the output cap.
	TPM int64
	// OutputTPM limits output tokens a minute, on Messages only.
	OutputTPM int64
	// Burst is how much unused allowance builds up. It defaults to a minute.
	Burst time.Duration
	// NoRateHeaders leaves out the rate-limit headers, and Retry-After from a
	// 429 for a limit by the minute.
	NoRateHeaders bool

	// WindowRequests calls are admitted in each Window, which opens with its
	// first call. The rest get a 429 that names the window's end.
	WindowRequests int64
	Window         time.Duration
	// ClosedUntil is a usage window that is already used up.
	ClosedUntil time.Time
	// SpendCap, in dollars, stops calls once the bill reaches it.
	SpendCap float64

	RejectKey   bool
	PolicyBlock bool
	// UnknownModel denies that any model exists; RetiredModel, only that one.
	UnknownModel bool
	RetiredModel string

	// FaultRate is the share of admitted attempts that fail, from 0 to 1.
	FaultRate float64
	// Faults defaults to AllFaults.
	Faults []Fault
	// Seed decides, with the request and its attempt number, whether and how
	// it fails. The order in which requests arrive plays no part.
	Seed uint64
	// Stall is how long FaultStall stays silent. It defaults to a second.
	Stall time.Duration
}

// Fault is a way for an attempt to fail that a retry can mend.
type Fault string

// Faults up to FaultHangUp come instead of a response and are not billed. The
// rest come within an HTTP 200, and are.
const (
	FaultThrottle     Fault = "throttle"      // 429 with Retry-After
	FaultBareThrottle Fault = "bare-throttle" // 429 without it, as a gateway's
	FaultRamp         Fault = "ramp"          // 429 for growing too quickly
	FaultOverloaded   Fault = "overloaded"    // 529, or 503
	FaultInternal     Fault = "500"
	FaultTimeout      Fault = "504"
	FaultHangUp       Fault = "hang-up"      // the connection closes
	FaultStreamError  Fault = "stream-error" // an error event
	FaultFailed       Fault = "failed"       // response.failed, or its like
	FaultCut          Fault = "cut"          // the connection breaks
	FaultShort        Fault = "short"        // the stream ends cleanly, too soon
	FaultStall        Fault = "stall"        // silence, then a cut
	FaultResend       Fault = "resend"       // schema_enforcement_failed, or its like
)

// AllFaults lists every Fault.
func AllFaults() []Fault {
	return []Fault{
		FaultThrottle, FaultBareThrottle, FaultRamp, FaultOverloaded, FaultInternal, FaultTimeout, FaultHangUp,
		FaultStreamError, FaultFailed, FaultCut, FaultShort, FaultStall, FaultResend,
	}
}

// Flags binds the options to command-line flags.
func (o *Options) Flags(fs *flag.FlagSet) {
	fs.DurationVar(&o.Latency, "latency", 0, "wait before each response begins")
	fs.DurationVar(&o.Generation, "generation", 0, "wait between a response's first event and the rest")
	fs.Int64Var(&o.ContextTokens, "context", 0, "context window in tokens (default a million)")
	fs.BoolVar(&o.NoCache, "no-cache", false, "defeat prompt caching")
	fs.BoolVar(&o.NoThinking, "no-thinking", false, "send no signed reasoning, and so allow rewritten history")
	fs.Int64Var(&o.RPM, "rpm", 0, "limit on requests a minute")
	fs.Int64Var(&o.TPM, "tpm", 0, "limit on tokens a minute, counted as each provider does")
	fs.Int64Var(&o.OutputTPM, "output-tpm", 0, "limit on output tokens a minute (Messages only)")
	fs.DurationVar(&o.Burst, "burst", 0, "how much unused allowance builds up (default 1m)")
	fs.BoolVar(&o.NoRateHeaders, "no-rate-headers", false, "send no rate-limit headers")
	fs.Int64Var(&o.WindowRequests, "window-requests", 0, "requests admitted in each usage window")
	fs.DurationVar(&o.Window, "window", 5*time.Hour, "length of a usage window")
	fs.Float64Var(&o.SpendCap, "spend-cap", 0, "dollars after which the account is out of money")
	fs.BoolVar(&o.RejectKey, "reject-key", false, "reject every key")
	fs.BoolVar(&o.PolicyBlock, "policy-block", false, "block the account under the usage policy")
	fs.BoolVar(&o.UnknownModel, "unknown-model", false, "know no model")
	fs.StringVar(&o.RetiredModel, "retired-model", "", "the `id` of a model that no longer exists")
	fs.Float64Var(&o.FaultRate, "fault-rate", 0, "share of attempts that fail, from 0 to 1")
	fs.Func("faults", fmt.Sprintf("comma-separated `kinds` of fault (default all: %v)", AllFaults()), o.setFaults)
	fs.Uint64Var(&o.Seed, "seed", 0, "seed of the faults")
	fs.DurationVar(&o.Stall, "stall", 0, "silence of the stall fault (default 1s)")
}

func (o *Options) setFaults(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		fault := Fault(strings.TrimSpace(name))
		if !slices.Contains(AllFaults(), fault) {
			return fmt.Errorf("unknown fault %q: choose from %v", name, AllFaults())
		}
		o.Faults = append(o.Faults, fault)
	}
	return nil
}

func (o Options) withDefaults() Options {
	if o.Brain == nil {
		o.Brain = func(Conversation) Answer { return Answer{Text: "OK"} }
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.ContextTokens == 0 {
		o.ContextTokens = 1_000_000
	}
	if o.Burst == 0 {
		o.Burst = time.Minute
	}
	if len(o.Faults) == 0 {
		o.Faults = AllFaults()
	}
	if o.Stall == 0 {
		o.Stall = time.Second
	}
	return o
}
