package server

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// filePoll is the time between looks at the file. Polling also follows the link that Kubernetes swaps.
const filePoll = time.Second

// Watcher notices when the configuration should be read again.
type Watcher struct {
	path   string
	loaded string
	hangup chan os.Signal
}

// Watch starts to hear SIGHUP, and notes what the file holds. Call it before the file is first
// loaded, so that no edit is missed. The path may be empty.
func Watch(path string) *Watcher {
	w := &Watcher{path: path, hangup: make(chan os.Signal, 1)}
	w.loaded = w.read()
	signal.Notify(w.hangup, syscall.SIGHUP)
	return w
}

func (w *Watcher) read() string {
	text, _ := os.ReadFile(w.path) // loading reports a file that has gone
	return string(text)
}

// Run calls reload on SIGHUP, and when the file has changed and then stayed the same for a moment,
// so that half a save is not put in force. It returns when ctx ends.
func (w *Watcher) Run(ctx context.Context, reload func()) {
	ticker := time.NewTicker(filePoll)
	defer ticker.Stop()
	for previous := w.loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-w.hangup:
			w.loaded = w.read()
			reload()
		case <-ticker.C:
			text := w.read()
			if text != w.loaded && text == previous {
				w.loaded = text
				reload()
			}
			previous = text
		}
	}
}
