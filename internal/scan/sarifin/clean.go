package sarifin

import (
	"context"
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/secrets"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Bounds on text, which ends up in prompts and pages.
const (
	maxName    = 200
	maxMessage = 1000
	// maxScanned is far enough past maxMessage for the longest private key that starts within it.
	maxScanned = 16 << 10
)

func head(text string) string { return text[:min(len(text), maxScanned)] }

// clean masks the secrets in each text, and only then shortens it: half a secret is not recognised.
func (l *Log) clean() error {
	var entries []snapshot.Entry
	index := map[string]int{}
	l.eachText(func(text *string, _ int) {
		if _, seen := index[*text]; !seen {
			index[*text] = len(entries)
			entries = append(entries, snapshot.Entry{Path: fmt.Sprintf("message-%d", len(entries)), Data: []byte(*text)})
		}
	})
	if err := secrets.Redact(context.Background(), entries, nil); err != nil {
		return fmt.Errorf("mask secrets in the messages: %w", err)
	}
	l.eachText(func(text *string, limit int) {
		masked := contract.Clip(string(entries[index[*text]].Data), limit)
		*text = strings.Join(strings.Fields(contract.Plain(masked)), " ")
	})
	return nil
}

func (l *Log) eachText(visit func(text *string, limit int)) {
	for i := range l.Results {
		r := &l.Results[i]
		visit(&r.Rule, maxName)
		visit(&r.Title, maxName)
		visit(&r.Message, maxMessage)
		visit(&r.Remedy, maxMessage)
	}
}
