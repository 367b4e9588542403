package node

import (
	"context"
	"log/slog"
	"regexp"
)

// cutShort matches the errors of a stop. gRPC hands them over as text.
var cutShort = regexp.MustCompile(`context canceled|worker stopping|worker is now shutdown|connection is closing`)

// quietly drops what the Temporal SDK says of routine events: its start, its stop, and the waits
// that a stop cuts short.
func quietly(logger *slog.Logger) *slog.Logger { return slog.New(quiet{logger.Handler()}) }

type quiet struct{ slog.Handler }

func (q quiet) Handle(ctx context.Context, record slog.Record) error {
	routine := record.Level < slog.LevelWarn
	record.Attrs(func(attr slog.Attr) bool {
		err, ok := attr.Value.Any().(error)
		routine = routine || ok && cutShort.MatchString(err.Error())
		return !routine
	})
	if routine && !q.Enabled(ctx, slog.LevelDebug) {
		return nil
	}
	return q.Handler.Handle(ctx, record)
}

func (q quiet) WithAttrs(attrs []slog.Attr) slog.Handler { return quiet{q.Handler.WithAttrs(attrs)} }

func (q quiet) WithGroup(name string) slog.Handler { return quiet{q.Handler.WithGroup(name)} }
