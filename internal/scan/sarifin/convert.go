package sarifin

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxPath is the longest path that Linux allows.
const maxPath = 4096

// aboutSecrets marks the rules whose messages tend to quote the very secret.
var aboutSecrets = regexp.MustCompile(`(?i)\bCWE-(?:259|321|798)\b|leaks|trufflehog|secret|passw|credential|\bB10[567]\b`)

func (r *run) convert(tool string, res result) Result {
	owner, rule := r.ruleOf(res)
	out := Result{
		Tool:   tool,
		Rule:   head(cmp.Or(res.RuleID, res.Rule.ID, rule.ID, "unnamed")),
		Level:  level(res, rule),
		CWE:    cmp.Or(findCWE(res.Properties, res.Taxa), rule.cwe),
		Title:  head(cmp.Or(rule.ShortDescription.Text, rule.FullDescription.Text, rule.Name)),
		Remedy: head(rule.Help.Text),
	}
	if aboutSecrets.MatchString(tool + " " + out.Rule + " " + out.CWE) {
		// Some of these tools make a rule of each match, so its texts are no safer.
		out.Title, out.Remedy = "", ""
		out.Message = out.withheld()
	} else {
		m := res.Message
		text := cmp.Or(m.Text, rule.MessageStrings[m.ID].Text, owner.GlobalMessageStrings[m.ID].Text)
		out.Message = cmp.Or(fill(text, m.Arguments), out.Title, out.Rule)
	}
	if len(res.Locations) == 0 {
		res.Locations = make([]location, 1)
		res.Locations[0].PhysicalLocation.ArtifactLocation = res.AnalysisTarget
	}
	for _, l := range slices.Concat(res.Locations, res.RelatedLocations) {
		if p := r.place(l); p.Path != "" {
			out.Places = append(out.Places, p)
		} else if len(out.Places) == 0 {
			break
		}
	}
	return out
}

func (r Result) withheld() string {
	return cmp.Or(r.Title, r.Rule) + " (the tool's message is withheld, as it may quote a secret)"
}

// ruleOf finds the result's rule, by index or else by id, in the driver or an extension.
func (r *run) ruleOf(res result) (*component, *rule) {
	owner := &r.Tool.Driver
	if ref := res.Rule.ToolComponent; ref != nil {
		named := slices.IndexFunc(r.Tool.Extensions, func(c component) bool {
			return ref.GUID != "" && c.GUID == ref.GUID || ref.Name != "" && c.Name == ref.Name
		})
		owner = cmp.Or(element(r.Tool.Extensions, ref.Index), element(r.Tool.Extensions, &named), owner)
	}
	if r.rules == nil {
		r.indexRules()
	}
	id := cmp.Or(res.RuleID, res.Rule.ID)
	// Some tools write index 0 for every result, so an id that disagrees wins.
	if found := element(owner.Rules, cmp.Or(res.RuleIndex, res.Rule.Index)); found != nil && (id == "" || id == found.ID) {
		return owner, found
	}
	return owner, cmp.Or(r.rules[id], r.rules[path.Dir(id)], &rule{})
}

func (r *run) indexRules() {
	r.rules = map[string]*rule{}
	for _, c := range append(slices.Clone(r.Tool.Extensions), r.Tool.Driver) {
		for i := range c.Rules {
			rule := &c.Rules[i]
			var related []reference
			for _, relation := range rule.Relationships {
				related = append(related, relation.Target)
			}
			rule.cwe, r.rules[rule.ID] = findCWE(rule.Properties, related), rule
		}
	}
}

// levels maps SARIF's levels to ours.
var levels = map[string]string{"": "warning", "error": "error", "warning": "warning", "note": "note", "none": "note"}

// level returns "" for a level that SARIF does not have.
func level(res result, rule *rule) string {
	if res.Level == "" && res.Kind != "" && res.Kind != "fail" {
		return "note"
	}
	return levels[strings.ToLower(strings.TrimSpace(cmp.Or(res.Level, rule.DefaultConfiguration.Level)))]
}

var cweTag = regexp.MustCompile(`(?i)\bcwe[-:/ ]?0*(\d{1,5})\b`)

func findCWE(bag properties, taxa []reference) string {
	text := string(bag.CWE) + string(bag.Tags)
	for _, taxon := range taxa {
		if taxon.ToolComponent != nil && strings.EqualFold(taxon.ToolComponent.Name, "CWE") {
			text += " cwe-" + taxon.ID
		}
	}
	if m := cweTag.FindStringSubmatch(text); m != nil {
		return "CWE-" + m[1]
	}
	return ""
}

var (
	placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)
	link        = regexp.MustCompile(`\[([^\]]*)\]\(\d+\)`)
)

// fill puts a message's arguments in, and reduces its links to other locations to their text.
func fill(text string, arguments []string) string {
	text = head(text)
	if len(arguments) > 0 {
		room := maxScanned
		text = placeholder.ReplaceAllStringFunc(text, func(mark string) string {
			n, err := strconv.Atoi(strings.Trim(mark, "{}"))
			if err != nil {
				return mark[:1]
			}
			if n >= len(arguments) || len(arguments[n]) > room {
				return "…"
			}
			room -= len(arguments[n])
			return arguments[n]
		})
	}
	return link.ReplaceAllString(text, "$1")
}

// maxBases ends a circle of base ids. Real chains have one or two links.
const maxBases = 8

func (r *run) place(l location) Location {
	at, region := l.PhysicalLocation.ArtifactLocation, l.PhysicalLocation.Region
	if artifact := element(r.Artifacts, at.Index); artifact != nil && at.URI == "" {
		at = artifact.Location
	}
	p := Location{Path: localPath(at.URI), Line: max(0, region.StartLine), EndLine: region.EndLine}
	for range maxBases {
		base, ok := r.OriginalURIBaseIDs[at.URIBaseID]
		if !ok || isAbsolute(p.Base) || isAbsolute(p.Path) {
			break
		}
		at, p.Base = base, path.Join(localPath(base.URI), p.Base)
	}
	return p
}

var (
	fileScheme = regexp.MustCompile(`^(?i:file):/*`)
	drive      = regexp.MustCompile(`^/?[A-Za-z]:/`)
)

func isAbsolute(p string) bool { return strings.HasPrefix(p, "/") || drive.MatchString(p) }

// localPath turns a URI, or the plain path that many tools write instead, into a clean path.
func localPath(uri string) string {
	if len(uri) > maxPath {
		return ""
	}
	if decoded, err := url.PathUnescape(uri); err == nil {
		uri = decoded
	}
	uri = fileScheme.ReplaceAllString(strings.ReplaceAll(uri, `\`, "/"), "/")
	if uri == "" || strings.Contains(uri, "://") {
		return uri
	}
	return path.Clean(uri)
}
