package secrets

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/betterleaks/betterleaks/detect"
	"github.com/betterleaks/betterleaks/logging"
	"github.com/betterleaks/betterleaks/regexp"
	"github.com/betterleaks/betterleaks/regexp/re2"
	"github.com/betterleaks/betterleaks/report"
	"github.com/betterleaks/betterleaks/sources"
)

const (
	genericRule = "generic-api-key"
	decodeDepth = 5 // as in betterleaks' own command
	// The detector's time grows with the square of the findings in what it is given, so a large file
	// goes in pieces. They overlap by more than the largest private key.
	chunkBytes   = 128 << 10
	overlapBytes = 16 << 10
)

// engine holds betterleaks' rules in two parts. The keywords of its generic rule are in nearly every
// file, so that rule sees only the surroundings of tokens that it could accept.
type engine struct {
	specific, generic *detect.Detector
	isThirdParty      sources.SkipFunc
}

// shared is the process's engine, since betterleaks keeps its regular expression library in a global.
// A process starts on Go's own, which costs nothing to load. It moves to RE2, several times faster
// but a quarter of a second to load, once it has been asked to scan about that much work.
var shared struct {
	sync.RWMutex // held for reading while engine is in use
	engine       *engine
	bytes        int
}

const re2AfterBytes = 1 << 20

// prepare readies the shared engine to scan this many more bytes.
func prepare(bytes int) error {
	shared.Lock()
	defer shared.Unlock()
	total := shared.bytes + bytes
	if shared.bytes <= re2AfterBytes && total > re2AfterBytes {
		regexp.SetEngine(re2.RE2{})
		shared.engine = nil
	}
	shared.bytes = total
	if shared.engine != nil {
		return nil
	}
	var err error
	shared.engine, err = newEngine()
	return err
}

// newEngine compiles no rule: each is compiled when its keyword is first seen.
func newEngine() (*engine, error) {
	logging.Logger = logging.Logger.Output(io.Discard) // its messages can quote a secret
	rules, err := config.Default()
	if err != nil {
		return nil, fmt.Errorf("load the secret rules: %w", err)
	}
	e := &engine{
		// findNamed stands in for generic-password, which also takes labels, types and variables.
		specific: newDetector(*rules, func(id string) bool { return id != genericRule && id != "generic-password" }),
		generic:  newDetector(*rules, func(id string) bool { return id == genericRule }),
	}
	e.isThirdParty = e.generic.SkipFunc()
	return e, nil
}

func newDetector(rules config.Config, keep func(id string) bool) *detect.Detector {
	rules.Rules = maps.Clone(rules.Rules)
	maps.DeleteFunc(rules.Rules, func(id string, r config.Rule) bool { return !keep(id) || r.Regex == nil })
	rules.Keywords = maps.Clone(rules.Keywords)
	maps.DeleteFunc(rules.Keywords, func(word string, _ struct{}) bool { return !slices.ContainsFunc(rules.KeywordToRules[word], keep) })
	// Validation, which would send each secret to its provider, is off in the zero options.
	d := detect.NewDetectorContext(context.Background(), &rules, detect.ValidationOptions{})
	d.IgnoreGitleaksAllow = true
	d.MaxDecodeDepth = decodeDepth
	return d
}

// detect runs the specific rules on every file, also on the lockfiles and vendored code that
// betterleaks' command passes over, since a model can read those too.
func (e *engine) detect(ctx context.Context, path, text string) (specific, generic []hit) {
	for chunk := range chunks(text) {
		specific = append(specific, detectIn(ctx, e.specific, path, text, chunk)...)
	}
	skip := sync.OnceValue(func() bool { return e.isThirdParty(map[string]string{sources.AttrPath: path}) })
	for window := range tokenWindows(text) {
		if skip() {
			break
		}
		generic = append(generic, detectIn(ctx, e.generic, path, text, window)...)
	}
	if isCode(path) {
		generic = slices.DeleteFunc(generic, func(h hit) bool { return isExpression(text, h.spans[0]) })
	}
	return specific, generic
}

// isExpression reports whether a span of code is outside every string and comment on its line.
func isExpression(text string, s span) bool {
	before := text[max(0, s.start-300):s.start]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	return !strings.ContainsAny(before, "\"'`#*") && !strings.Contains(before, "//") && changes(text[s.start:s.end]) < 10
}

func chunks(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for start := 0; ; start += chunkBytes - overlapBytes {
			end := min(start+chunkBytes, len(text))
			if !yield(span{start, end}) || end == len(text) {
				return
			}
		}
	}
}

// tokenWindows yields the text around each run of token characters that is long enough for the
// generic rule's entropy threshold, and is not made of words alone. Windows that overlap are joined.
func tokenWindows(text string) iter.Seq[span] {
	const minToken, before, after, maxJoined = 12, 150, 50, 2048
	return func(yield func(span) bool) {
		var window span
		for i := 0; i < len(text); i++ {
			start, hasDigit := i, false
			for ; i < len(text) && isTokenByte(text[i]); i++ {
				hasDigit = hasDigit || '0' <= text[i] && text[i] <= '9'
			}
			if !hasDigit || i-start < minToken || i-start > overlapBytes || entropy(text[start:i]) < 3.2 {
				continue
			}
			from := max(0, start-before)
			if name := strings.TrimRight(text[from:start], " \t\r\n\"'`"); strings.Contains(name, "\n") {
				from += strings.LastIndexByte(name, '\n') + 1
			}
			rest, _, _ := strings.Cut(text[i:min(len(text), i+after)], "\n")
			if from >= window.end || window.end-window.start > maxJoined {
				if window.end > 0 && !yield(window) {
					return
				}
				window.start = from
			}
			window.end = i + len(rest)
		}
		if window.end > 0 {
			yield(window)
		}
	}
}

func isTokenByte(b byte) bool {
	return isAlphanumeric(b) || b == '_' || b == '.' || b == '=' || b == '-' || b == '+' || b == '/'
}

func detectIn(ctx context.Context, d *detect.Detector, path, text string, part span) []hit {
	fragment := sources.Fragment{Raw: text[part.start:part.end], Attributes: map[string]string{sources.AttrPath: path}}
	findings := d.DetectContext(ctx, fragment) //nolint:staticcheck // its successor, Run, is not safe for concurrent use
	if len(findings) == 0 {
		return nil
	}
	lineStarts := []int{part.start}
	for line := range strings.Lines(fragment.Raw) {
		lineStarts = append(lineStarts, lineStarts[len(lineStarts)-1]+len(line))
	}
	var hits []hit
	for _, f := range findings {
		for _, c := range withComponents(f) {
			match := span{lineStarts[c.StartLine-1] + c.StartColumn - 1, lineStarts[c.EndLine-1] + c.EndColumn}
			match.end = min(match.end+1, part.end) // a match that began with a line break is reported one short
			if spans, decoded := place(c.RuleID, c.Secret, text, match); len(spans) > 0 {
				hits = append(hits, hit{f.RuleID, f.Description, spans, decoded})
			}
		}
	}
	return hits
}

// withComponents returns the parts of a credential, such as a key's id and its secret. Parts that
// could not be secret, such as a host or user name, stay readable.
func withComponents(f report.Finding) []*report.ComponentFinding {
	parts := []*report.ComponentFinding{{
		RuleID: f.RuleID, Secret: f.Secret,
		StartLine: f.StartLine, EndLine: f.EndLine, StartColumn: f.StartColumn, EndColumn: f.EndColumn,
	}}
	for _, set := range f.ComponentSets {
		for _, c := range set.Components {
			if isStrong(c.Secret) || strings.Contains(c.RuleID, "secret") || strings.Contains(c.RuleID, "password") {
				parts = append(parts, c)
			}
		}
	}
	return parts
}
