package snapshot

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func numbered(prefix string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s(%d)\n", prefix, i+1)
	}
	return b.String()
}

func TestCompare(t *testing.T) {
	c := Compare(
		of(map[string]string{"same": "s\n", "edit": "a\nb\nc\n", "gone": numbered("g", 5), "exact": "e\n", "near": numbered("n", 10)}),
		of(map[string]string{"same": "s\n", "edit": "new\na\nB\n  c\n", "fresh": numbered("f", 2), "d/exact": "e\n", "far": "top\n" + numbered("n", 9)}),
	)
	equal(t, "lists", [][]string{c.Added, c.Modified, c.Removed}, [][]string{{"fresh"}, {"edit", "far"}, {"gone"}})
	equal(t, "renames", c.Renamed, map[string]string{"exact": "d/exact", "near": "far"})
	for _, m := range []struct {
		path string
		line int
		want string
	}{{"same", 1, "same 1 true"}, {"edit", 1, "edit 2 true"}, {"edit", 2, "edit 0 false"}, {"edit", 3, "edit 4 true"}, {"near", 9, "far 10 true"}, {"gone", 1, " 0 false"}} {
		path, line, ok := c.MapLine(m.path, m.line)
		equal(t, m.path, fmt.Sprintf("%s %d %t", path, line, ok), m.want)
	}
	equal(t, "changed", [][]int{c.ChangedLines("edit"), c.ChangedLines("fresh"), c.ChangedLines("same")}, [][]int{{1, 3, 4}, {1, 2}, nil})
	equal(t, "patch", c.Patch("edit", 999), "--- a/edit\n+++ b/edit\n@@ -1,3 +1,4 @@\n+new\n a\n-b\n-c\n+B\n+  c\n")
	if patch := c.Patch("far", 90); len(patch) > 90 || !strings.Contains(patch, "cut") {
		t.Errorf("cut patch: %q", patch)
	}
}

func TestMapLineSurvivesManyEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	before := numbered("line", 3000)
	var after []string
	want := make([]int, 3001)
	for i, line := range strings.SplitAfter(before, "\n")[:3000] {
		switch random.IntN(10) {
		case 0:
			continue
		case 1:
			after = append(after, "}\n")
		}
		after = append(after, line)
		want[i+1] = len(after)
	}
	c := Compare(of(map[string]string{"f": before}), of(map[string]string{"f": strings.Join(after, "")}))
	for n := 1; n <= 3000; n++ {
		if _, got, _ := c.MapLine("f", n); got != want[n] {
			t.Fatalf("line %d maps to %d, want %d", n, got, want[n])
		}
	}
}
