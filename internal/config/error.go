package config

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Error is one fault in the configuration. Load joins all that it finds.
type Error struct {
	File string // empty for a variable
	Line int    // zero if there is none to name
	// Key is a path such as teams.payments.quota[0].usd, or a variable's name.
	Key   string
	Cause string
}

func (e *Error) Error() string {
	var b strings.Builder
	switch {
	case e.Line > 0:
		fmt.Fprintf(&b, "%s:%d: ", e.File, e.Line)
	case e.File != "":
		b.WriteString(e.File + ": ")
	}
	if e.Key != "" {
		b.WriteString(contract.Plain(e.Key) + ": ")
	}
	return b.String() + contract.Plain(e.Cause)
}

// Suggest says which of the known words was probably meant, or else lists them.
func Suggest(word string, known []string) string {
	const mostListed = 30
	best, least := "", min(3, len(word)/3+1)+1
	for _, k := range known {
		if d := levenshtein.Distance(strings.ToLower(contract.Clip(word, 100)), strings.ToLower(k), nil); d < least {
			best, least = k, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "none is configured"
	case len(known) > mostListed:
		return "choose from " + strings.Join(known[:mostListed], ", ") + " and others"
	}
	return "choose from " + strings.Join(known, ", ")
}
