package testbed

import (
	"fmt"
	"strings"
)

// Source returns n Python files of about 2 KB each, twenty to a directory, with no marker.
func Source(n int) map[string]string {
	files := map[string]string{}
	for i := range n {
		var text strings.Builder
		for f := range 16 {
			fmt.Fprintf(&text, "def handle_%d_%d(request, store):\n    item = store.find(request.user, %d)\n    return {\"item\": item, \"kind\": %d}\n\n\n", i, f, f, i)
		}
		files[SourcePath(i)] = text.String()
	}
	return files
}

// SourcePath is the path of Source's file number i.
func SourcePath(i int) string { return fmt.Sprintf("app/part%03d/module%04d.py", i/20, i) }
