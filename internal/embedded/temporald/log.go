package temporald

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.temporal.io/server/common/log/tag"
)

// errFatal marks what Temporal reports by ending the process, such as a port
// that it cannot bind.
var errFatal = errors.New("embedded Temporal cannot go on")

// serverLog passes the server's warnings and errors on at debug level. Most
// are routine: a cancelled poll, a retried task.
type serverLog struct{ logger *slog.Logger }

func (serverLog) Debug(string, ...tag.Tag)             {}
func (serverLog) Info(string, ...tag.Tag)              {}
func (l serverLog) Warn(msg string, tags ...tag.Tag)   { l.Error(msg, tags...) }
func (l serverLog) DPanic(msg string, tags ...tag.Tag) { l.Error(msg, tags...) }
func (l serverLog) Panic(msg string, tags ...tag.Tag)  { l.Fatal(msg, tags...) }

func (l serverLog) Error(msg string, tags ...tag.Tag) {
	l.logger.LogAttrs(context.Background(), slog.LevelDebug, "temporal: "+msg, attrs(tags)...)
}

// Fatal must not return: its callers go on as if the process had ended.
func (serverLog) Fatal(msg string, tags ...tag.Tag) {
	panic(fmt.Errorf("%w: %s %v", errFatal, msg, attrs(tags)))
}

// recoverFatal, deferred, turns a Fatal on this goroutine into an error.
func recoverFatal(err *error) {
	r := recover()
	if fatal, ok := r.(error); ok && errors.Is(fatal, errFatal) {
		*err = fatal
	} else if r != nil {
		panic(r)
	}
}

func attrs(tags []tag.Tag) []slog.Attr {
	all := make([]slog.Attr, len(tags))
	for i, t := range tags {
		all[i] = slog.Any(t.Key(), t.Value())
	}
	return all
}
