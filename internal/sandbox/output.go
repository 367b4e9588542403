package sandbox

import (
	"fmt"
	"strings"
)

// floodFactor is how many times the kept output a command may print before it
// is stopped: enough for a noisy build, and an early end to an endless loop.
const floodFactor = 1024

// output keeps the head and the tail of a stream.
type output struct {
	limit      int
	head, tail []byte
	total      int64
	flooded    chan struct{}
}

func newOutput(limit int) *output { return &output{limit: limit, flooded: make(chan struct{})} }

func (o *output) Write(p []byte) (int, error) {
	flood := int64(o.limit) * floodFactor
	if o.total <= flood && o.total+int64(len(p)) > flood {
		close(o.flooded)
	}
	o.total += int64(len(p))
	n := min(len(p), o.limit/2-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	o.tail = o.tail[max(0, len(o.tail)-(o.limit-o.limit/2)):]
	return len(p), nil
}

func (o *output) text() (text string, truncated bool) {
	gap := ""
	if omitted := o.total - int64(len(o.head)+len(o.tail)); omitted > 0 {
		gap = fmt.Sprintf("\n[... %d bytes left out ...]\n", omitted)
	}
	// A one-byte replacement keeps the text within the limit.
	text = strings.ToValidUTF8(string(o.head)+gap+string(o.tail), "?")
	return strings.ReplaceAll(text, "\x00", "?"), gap != ""
}
