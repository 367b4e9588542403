package secrets

import (
	"regexp"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/detect/codec"
)

type locators struct{ base64Run, encodedRun, wordRun, yamlPair *regexp.Regexp }

var locate = sync.OnceValue(func() locators {
	return locators{
		base64Run:  regexp.MustCompile(`\\+[nrt]|(?:[A-Za-z0-9+/]|\\/)+=*`),
		encodedRun: regexp.MustCompile(`(?:[\w+/%.~-]|\\+u[0-9a-fA-F]{4})+=*`),
		wordRun:    regexp.MustCompile(`\\.|[^\s"'` + "`" + `\\,:;{}\[\]()<>]+`),
		yamlPair:   regexp.MustCompile(`^[\w.-]+:(?:[ \t]*[|>][-+]?\s+)?[ \t]*["']?([A-Za-z0-9+/]+=*)["']?[ \t]*(?:#.*)?(?:\r?\n\s*|$)`),
	}
})

// place finds the bytes to replace for a secret that a rule matched within text[match.start:match.end].
func place(rule, secret, text string, match span) (spans []span, decoded string) {
	at := strings.LastIndex(text[match.start:match.end], secret)
	if at < 0 {
		return encodedSpans(secret, text, match), secret
	}
	s := span{match.start + at, match.start + at + len(secret)}
	switch {
	case rule == "private-key":
		return pemSpans(text, s), ""
	case rule == "kubernetes-secret-yaml":
		return yamlValueSpans(text, s.start), ""
	case strings.ContainsAny(secret, "\"'`\r\n"): // the rule took in syntax, which must survive
		return runs(locate().wordRun, text, s, func(run string) bool { return run[0] != '\\' }), ""
	}
	return []span{s}, ""
}

func runs(pattern *regexp.Regexp, text string, within span, keep func(string) bool) []span {
	var spans []span
	for _, at := range pattern.FindAllStringIndex(text[within.start:within.end], -1) {
		if s := (span{within.start + at[0], within.start + at[1]}); keep(text[s.start:s.end]) {
			spans = append(spans, s)
		}
	}
	return spans
}

// pemSpans returns the lines of a key's body. Code that only lies between a BEGIN and an END
// constant has no full line of base64, and is left alone.
func pemSpans(text string, block span) []span {
	const fullLine, shortLine = 32, 16
	const dashes = "-----"
	block.start += len(dashes) + strings.Index(text[block.start+len(dashes):block.end], dashes) + len(dashes)
	if end := strings.LastIndex(text[block.start:block.end], "-----END"); end >= 0 {
		block.end = block.start + end
	}
	isKey, afterLine := false, false
	spans := runs(locate().base64Run, text, block, func(run string) bool {
		if run == "+" || run[0] == '\\' && run[1] != '/' {
			return false
		}
		isLine := len(run) >= shortLine && changes(run) >= 3 || len(run) >= fullLine
		isKey = isKey || len(run) >= fullLine && changes(run) >= 8
		keep := isLine || afterLine && (len(run)%4 == 0 || changes(run) > 0)
		afterLine = isLine
		return keep
	})
	if !isKey {
		return nil
	}
	return spans
}

// yamlValueSpans returns the values of the mapping whose first pair is at start. The rule reports
// only that first pair of a Kubernetes Secret.
func yamlValueSpans(text string, start int) []span {
	column := func(at int) int { return at - strings.LastIndexByte(text[:at], '\n') }
	var spans []span
	for indent := column(start); start < len(text) && column(start) == indent; {
		at := locate().yamlPair.FindStringSubmatchIndex(text[start:])
		if at == nil {
			break
		}
		spans = append(spans, span{start + at[2], start + at[3]})
		start += at[1]
	}
	return spans
}

// encodedSpans returns the encoded runs that hold the secret, or failing that all that are encoded.
func encodedSpans(secret, text string, match span) []span {
	spans := runs(locate().encodedRun, text, match, func(run string) bool { return strings.Contains(decode(run), secret) })
	if spans == nil {
		spans = runs(locate().encodedRun, text, match, func(run string) bool {
			return decode(run) != run || len(run) >= prefixBytes && strings.Contains(secret, run)
		})
	}
	return spans
}

func decode(text string) string {
	decoder := codec.NewDecoder()
	var segments []*codec.EncodedSegment
	for range decodeDepth {
		if text, segments = decoder.Decode(text, segments); len(segments) == 0 {
			break
		}
	}
	return text
}
