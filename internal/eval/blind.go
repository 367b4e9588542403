package eval

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// telling is how many kinds of flaw a document must name to count as a list of answers.
const telling = 2

var (
	flawWords = regexp.MustCompile(`(?i)\b(sql ?i(njection)?|xss|cross.site|csrf|ssrf|ssti|xxe|idor|bola|mass.assignment|path.traversal|` +
		`command.injection|code.(injection|execution)|deseriali[sz]ation|open.redirect|session.fixation|redos|enumeration|cwe-\d+|cve-\d+|ghsa-\w+)\b`)
	hintWords = regexp.MustCompile(`(?i)\b(vuln\w*|exploit\w*|insecure|sql ?injection|xss|cwe-\d+)\b`)
)

// Giveaways lists what in the target may hand agents the answers: instruction files and documents
// that name flaws, and tell-tale words beside a label.
func (c Case) Giveaways(snap *snapshot.Snapshot) []string {
	var warnings []string
	for _, file := range snap.Files {
		if file.Kind != snapshot.KindDoc && file.Kind != snapshot.KindData && !strings.Contains(file.Path, "rules") {
			continue
		}
		text, _ := snap.Text(file.Path)
		named := task.Union(flawWords.FindAllString(strings.ToLower(text), -1))
		pointing := slices.ContainsFunc(c.Labels, func(l Label) bool { return strings.Contains(text, l.Sink.File) })
		if len(named) >= telling || pointing && len(named) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s may give answers away (it names %s): hide it with --exclude", file.Path, strings.Join(named[:min(len(named), 4)], ", ")))
		}
	}
	hinted := 0
	for _, label := range c.Labels {
		for n := label.Sink.From; n <= label.Sink.To; n++ {
			if line, _ := snap.Line(label.Sink.File, n); hintWords.MatchString(line) {
				hinted++
				break
			}
		}
	}
	if hinted > 0 {
		warnings = append(warnings, fmt.Sprintf("the source beside %s has words such as \"vulnerable\", which may give them away", contract.Plural(hinted, "label")))
	}
	return warnings
}

// LabelFiles returns the files of the target that hold its labels' ids. No agent may see them.
func (c Case) LabelFiles(snap *snapshot.Snapshot) []string {
	var paths []string
	for _, file := range snap.Files {
		if text, _ := snap.Text(file.Path); strings.Contains(text, `"repo_url"`) && strings.Contains(text, `"`+c.Labels[0].ID+`"`) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}
