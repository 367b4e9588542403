package report

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// What GitHub code scanning takes. It refuses a larger file, or more results.
const (
	maxSARIFResults = 25_000
	maxSARIFGzip    = 10_000_000
	maxSARIFText    = 1000
	maxSARIFRuleID  = 255
)

// SARIF renders findings.sarif: findings, then leads, then unverified hits. Only findings have a
// security-severity. What GitHub's limits leave no room for is counted in a notification.
func SARIF(run *contract.Run) ([]byte, error) {
	v := newView(run)
	for limit := maxSARIFResults; ; limit /= 2 {
		data, err := json.MarshalIndent(v.sarif(limit), "", " ")
		if err != nil {
			return nil, fmt.Errorf("rendering %s: %w", contract.SARIFFile, err)
		}
		if fits, err := uploadable(data); fits || err != nil {
			return append(data, '\n'), err
		}
	}
}

func uploadable(data []byte) (bool, error) {
	if len(data) <= maxSARIFGzip {
		return true, nil
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return packed.Len() <= maxSARIFGzip, err
}

func (v *view) sarif(limit int) sarifLog {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	*driver = sarifDriver{Name: contract.Product, Version: v.ProductVersion, Rules: []sarifRule{}}
	indices := map[string]int{}
	add := func(rule sarifRule, result sarifResult) {
		if _, ok := indices[rule.ID]; !ok {
			indices[rule.ID], driver.Rules = len(driver.Rules), append(driver.Rules, rule)
		}
		result.RuleID, result.RuleIndex, result.Level = rule.ID, indices[rule.ID], rule.Default.Level
		run.Results = append(run.Results, result)
	}
	live := v.live()
	for _, e := range first(live, limit) {
		add(e.sarifRule(), e.sarifResult())
	}
	for _, h := range sample(v.unverified, limit-len(run.Results)) {
		add(hitRule(h), hitResult(h))
	}
	run.Invocations = []sarifInvocation{v.invocation(len(live) + len(v.unverified) - len(run.Results))}
	return sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}

func (v *view) invocation(dropped int) sarifInvocation {
	in := sarifInvocation{ExecutionSuccessful: !v.IsIncomplete()}
	notify := func(level, s string) {
		in.Notifications = append(in.Notifications, sarifNotification{level, message(s)})
	}
	for _, notice := range v.notices(longList) {
		level := "warning"
		if notice.Tone == "incomplete" {
			level = "error"
		}
		for _, l := range append([]line{notice.Line}, notice.Items...) {
			notify(level, l.String())
		}
	}
	if unchecked := v.unchecked(); unchecked != "" {
		notify("warning", "Not checked in full: "+unchecked)
	}
	if dropped > 0 {
		notify("warning", "This file leaves out "+contract.Plural(dropped, "result")+", to stay within upload limits. The run folder has them all.")
	}
	return in
}

// messageSyntax defuses what SARIF reads as a placeholder or a link.
var messageSyntax = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func message(s string) sarifText {
	s = contract.Plain(s)
	for limit := maxSARIFText; ; limit /= 2 {
		if escaped := messageSyntax.Replace(contract.Clip(s, limit)); len([]rune(escaped)) <= maxSARIFText {
			return sarifText{escaped}
		}
	}
}

func sarifAt(file string, number int) sarifLocation {
	var l sarifLocation
	segments := each(strings.Split(file, "/"), url.PathEscape)
	l.Physical.Artifact.URI = strings.ReplaceAll(strings.Join(segments, "/"), ":", "%3A")
	l.Physical.Region.StartLine = max(number, 1)
	return l
}

// fingerprints identifies a result across runs. GitHub reads only primaryLocationLineHash.
func fingerprints(id string) map[string]string {
	sum := sha256.Sum256([]byte(id))
	return map[string]string{"auditfleet/v1": id, "primaryLocationLineHash": fmt.Sprintf("%x:1", sum[:8])}
}

var cweNumber = regexp.MustCompile(`\d+`)

func newRule(kind, id, level, cwe string) sarifRule {
	rule := sarifRule{ID: kind + "/" + contract.Plain(id)}
	if len(rule.ID) > maxSARIFRuleID {
		rule.ID = fmt.Sprintf("%s/%x", kind, sha256.Sum256([]byte(id)))
	}
	rule.Default.Level, rule.Properties.Tags = level, []string{"security", kind}
	if n := cweNumber.FindString(cwe); n != "" {
		rule.Properties.Tags = append(rule.Properties.Tags, fmt.Sprintf("external/cwe/cwe-%03s", n))
	}
	return rule
}

// sarifLevels gives each severity a level, and a score in GitHub's band of the same name.
var sarifLevels = map[contract.Severity]struct{ level, score string }{
	contract.Critical:      {"error", "9.5"},
	contract.High:          {"error", "8.0"},
	contract.Medium:        {"warning", "5.5"},
	contract.Low:           {"note", "2.0"},
	contract.Informational: {"note", "0.1"},
}

// sarifRule gives the record a rule of its own, because GitHub takes an alert's title and severity
// from the rule.
func (e entry) sarifRule() sarifRule {
	if e.Verdict != contract.Confirmed {
		rule := newRule("lead", e.Fingerprint, "warning", e.CWE)
		rule.ShortDescription, rule.FullDescription = message("Lead: "+e.Title), message(e.ClaimedRootCause)
		rule.Help = message(strings.TrimSpace("Blocked by: " + strings.Join(e.Blockers, " ") + " " + e.Fix))
		return rule
	}
	rule := newRule("finding", e.Fingerprint, sarifLevels[e.severity()].level, e.CWE)
	rule.Properties.SecuritySeverity = sarifLevels[e.severity()].score
	rule.ShortDescription, rule.FullDescription = message(e.Title), message(e.RootCause)
	if e.Remediation != nil {
		rule.Help = message(e.Remediation.Strategy)
	}
	return rule
}

func (e entry) sarifResult() sarifResult {
	opening := "Confirmed: "
	if e.Verdict != contract.Confirmed {
		opening = "Lead, not confirmed: "
	}
	result := sarifResult{
		Message:             message(opening + e.Description),
		Locations:           []sarifLocation{sarifAt(e.File, e.Line)},
		PartialFingerprints: fingerprints(e.Fingerprint),
		Properties:          map[string]string{"verdict": string(e.Verdict)},
		CodeFlows: []sarifCodeFlow{{[]sarifThreadFlow{{each(e.Trace, func(s contract.TraceStep) sarifStep {
			at := sarifAt(s.File, s.Line)
			at.Message = message(s.Kind + ": " + s.Description)
			return sarifStep{at}
		})}}}},
	}
	if e.Dismissed() {
		result.Suppressions = []sarifSuppression{{"external", "accepted", contract.Plain(contract.Clip(e.Triage, maxSARIFText))}}
	}
	return result
}

func hitRule(h contract.Hit) sarifRule {
	level := h.Level
	if !slices.Contains(hitLevels, level) {
		level = "warning"
	}
	rule := newRule("hit", h.Rule, level, h.CWE)
	rule.ShortDescription = message("Unverified hit: " + h.Rule)
	rule.FullDescription = message("A scanner's match, in the domain " + words(h.Domain) + ", that no agent has judged.")
	rule.Help = message(cmp.Or(remedy(h), "Read the matched line, and decide whether it is a flaw."))
	return rule
}

func hitResult(h contract.Hit) sarifResult {
	return sarifResult{
		Message:             message("Unverified hit: " + h.Message),
		Locations:           []sarifLocation{sarifAt(h.File, h.Line)},
		PartialFingerprints: fingerprints(cmp.Or(h.ID, h.Rule+"@"+location(h.File, h.Line))),
		Properties:          map[string]string{"verdict": contract.HitUnverified},
	}
}
