package deps

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

var (
	requirementsName = regexp.MustCompile(`(?i)^requirements|requirements\.txt$`)
	// requirementLine is a name with what may follow it, an option, a path, an address or a comment.
	requirementLine = regexp.MustCompile(`^(?:[A-Za-z0-9][\w.-]*\s*(?:$|[\[(<>=!~;@#\\,]|--)|[-.#/;$]|[\w+.-]+[:/])`)
	requirementName = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*[<>=!~@(]`)
)

func isRequirements(file string) bool {
	dir, base := path.Split(file)
	return strings.HasSuffix(base, ".txt") && (requirementsName.MatchString(base) || path.Base(dir) == "requirements")
}

// reviewRequirements accounts for the lines that the extractor drops without a word: a requirement
// that it cannot use becomes one without a version, and anything else is an error.
func reviewRequirements(tree fs.FS, file string, data []byte, r *Reading) error {
	read := map[string]bool{}
	for _, p := range r.Packages {
		read[p.Name] = true
	}
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.TrimSpace(line)
		if line != "" && !requirementLine.MatchString(line) {
			return fmt.Errorf("line %d is not a requirement", i+1)
		}
		if m := requirementName.FindStringSubmatch(line); m != nil && !read[m[1]] {
			r.Packages = append(r.Packages, Package{Ecosystem: PyPI, Name: m[1], File: file, Line: i + 1})
		}
		if words := strings.Fields(line); len(words) > 1 && words[0] == "-r" && !exists(tree, path.Join(path.Dir(file), words[1])) {
			r.Unresolved = fmt.Sprintf("line %d includes a file that is not in the snapshot", i+1)
		}
	}
	return nil
}
