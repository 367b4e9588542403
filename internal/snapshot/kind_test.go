package snapshot

import (
	"strings"
	"testing"
)

func TestALibraryNeedsEverySign(t *testing.T) {
	banner, body, minified := "/*!\n * Widgets v1.2.3\n */\n", strings.Repeat("widget();\n", 8000), strings.Repeat("w();", 5000)
	var entries []Entry
	for path, text := range map[string]string{
		"library.js": banner + body, "library.min.js": minified, "alone.js": banner + body,
		"built.js": body, "built.min.js": minified, "small.js": banner, "small.min.js": minified,
	} {
		entries = append(entries, Entry{Path: path, Data: []byte(text)})
	}
	snap := New(entries, nil)
	for path, want := range map[string]Kind{"library.js": KindVendored, "alone.js": KindSource, "built.js": KindSource, "small.js": KindSource} {
		if file, _ := snap.File(path); file.Kind != want {
			t.Errorf("%s is %s, not %s", path, file.Kind, want)
		}
	}
}
