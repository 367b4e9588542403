package snapshot

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ValidPath reports whether a snapshot can hold a file of this name: UTF-8, relative, with no
// empty, ".", ".." or ".git" element.
func ValidPath(name string) bool {
	return name != "." && fs.ValidPath(name) && !strings.ContainsRune(name, 0) &&
		!strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}

// MatchPath reports whether any pattern selects name or a directory above it. A pattern is a path
// from the root, written with either kind of slash, or a doublestar glob. A glob with no slash,
// such as *.go, applies at any depth. A name that holds glob characters matches itself.
func MatchPath(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if matchPattern(pattern, name) {
			return true
		}
	}
	return false
}

func matchPattern(typed, name string) bool {
	pattern := cleanPattern(typed)
	if pattern == "." || name == pattern || strings.HasPrefix(name, pattern+"/") {
		return typed != ""
	}
	if !strings.ContainsAny(pattern, "*?[{") {
		return false
	}
	if !strings.ContainsAny(strings.TrimRight(typed, `/\`), `/\`) {
		pattern = "**/" + pattern
	}
	if strings.Contains(pattern, "[") && matchGlob(literalBrackets.Replace(pattern), name) {
		return true // app/[id]/*.ts
	}
	return matchGlob(pattern, name)
}

var literalBrackets = strings.NewReplacer("[", `\[`, "]", `\]`)

func matchGlob(pattern, name string) bool {
	return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**/*", name)
}

func cleanPattern(pattern string) string {
	return path.Clean(strings.TrimLeft(strings.ReplaceAll(pattern, `\`, "/"), "/"))
}

// CheckPatterns returns an error for the first pattern that can match nothing in any tree.
func CheckPatterns(patterns []string) error {
	for _, typed := range patterns {
		pattern := cleanPattern(typed)
		switch {
		case strings.TrimSpace(typed) == "":
			return fmt.Errorf("pattern %q is empty: give a path or a glob such as src/**/*.go", typed)
		case pattern == ".." || strings.HasPrefix(pattern, "../"):
			return fmt.Errorf("pattern %q points outside the target: write it from the target's root", typed)
		case !doublestar.ValidatePattern(pattern):
			return fmt.Errorf("pattern %q is not a valid glob: close each [ and {", typed)
		}
	}
	return nil
}
