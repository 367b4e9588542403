package forge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hmarr/codeowners"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// maxOwnersFile is the size above which GitHub ignores the file too.
	maxOwnersFile = 3 << 20
	// These bound the work that a hostile file can ask for. Lines past them are skipped.
	maxOwnerRules = 20_000
	maxPattern    = 300
	maxOwners     = 50
)

// ownersFiles keeps the order in which each host looks.
var ownersFiles = []string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"}

var (
	sectionLine = regexp.MustCompile(`^\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?$`)
	ruleLine    = regexp.MustCompile(`^(!?)((?:\\.|[^\s\\])+)(.*)$`)
	ownerName   = regexp.MustCompile(`^(@@?[\w./-]{1,255}|[\w.%+-]{1,64}@[\w.-]{1,255})$`)
)

type ownerRule struct {
	pattern codeowners.Rule
	owners  []string
	// excludes is GitLab's !pattern, which no later rule of the section undoes.
	excludes bool
}

// Owners returns a lookup of the users, teams and addresses that CODEOWNERS
// names for a file. The last matching rule decides, in each of GitLab's
// sections. A line that cannot be read is skipped. With no file nobody owns anything.
func Owners(snap *snapshot.Snapshot) func(path string) []string {
	var sections [][]ownerRule
	for _, name := range ownersFiles {
		if text, ok := snap.Text(name); ok {
			if len(text) <= maxOwnersFile {
				sections = parseOwners(text)
			}
			break
		}
	}
	return func(path string) []string {
		var owners []string
		for _, section := range sections {
			for _, owner := range ownersIn(section, path) {
				if len(owners) < maxOwners && !slices.Contains(owners, owner) {
					owners = append(owners, owner)
				}
			}
		}
		return owners
	}
}

func ownersIn(section []ownerRule, path string) (owners []string) {
	for _, rule := range section {
		if matches, err := rule.pattern.Match(path); err != nil || !matches {
			continue
		}
		if rule.excludes {
			return nil
		}
		owners = rule.owners
	}
	return owners
}

// parseOwners gives the library one pattern at a time, because it stops at the
// first bad line and knows neither sections nor nested groups.
func parseOwners(text string) [][]ownerRule {
	sections, byName := [][]ownerRule{nil}, map[string]int{}
	var current, count int
	var defaults []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if count++; count > maxOwnerRules {
			break
		}
		if m := sectionLine.FindStringSubmatch(line); m != nil {
			name := strings.ToLower(m[1])
			if byName[name] == 0 {
				byName[name], sections = len(sections), append(sections, nil)
			}
			current = byName[name]
			defaults, _ = parseNames(m[2])
		} else if rule, ok := parseOwnerRule(line, defaults); ok {
			sections[current] = append(sections[current], rule)
		}
	}
	return sections
}

func parseOwnerRule(line string, defaults []string) (ownerRule, bool) {
	line, _, _ = strings.Cut(line, "#")
	m := ruleLine.FindStringSubmatch(line)
	if m == nil || len(m[2]) > maxPattern || m[2] == "/" { // the library panics on a lone slash
		return ownerRule{}, false
	}
	parsed, err := codeowners.ParseFile(strings.NewReader(m[2]))
	owners, ok := parseNames(m[3])
	if err != nil || len(parsed) != 1 || !ok {
		return ownerRule{}, false
	}
	if owners == nil {
		owners = defaults
	}
	return ownerRule{pattern: parsed[0], owners: owners, excludes: m[1] != ""}, true
}

// parseNames reports false if there are words, and none of them is an owner.
func parseNames(text string) (owners []string, ok bool) {
	text, _, _ = strings.Cut(text, "#")
	for word := range strings.FieldsSeq(text) {
		if len(owners) < maxOwners && ownerName.MatchString(word) {
			owners = append(owners, word)
		}
	}
	return owners, owners != nil || strings.TrimSpace(text) == ""
}
