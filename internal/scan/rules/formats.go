package rules

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/rules/tree"
)

// formats are the kinds of file that are parsed.
var formats = []string{"actions", "compose", "dockerfile", "iam", "kubernetes", "nginx", "terraform"}

// The guesses of formatByName that a file's text has to settle.
const (
	someData = "data"
	someConf = "conf"
)

// plainName is the file's name in lower case, without the suffix that marks a template.
func plainName(file string) string {
	name := strings.ToLower(path.Base(file))
	switch ext := path.Ext(name); ext {
	case ".j2", ".tmpl", ".tpl", ".template":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

func formatByName(file string) string {
	name := plainName(file)
	ext := path.Ext(name)
	switch stem, _, _ := strings.Cut(name, "."); {
	case ext == ".tf":
		return "terraform"
	case ext == ".yml" || ext == ".yaml":
		switch {
		case strings.HasSuffix(path.Dir(file), ".github/workflows") || stem == "action":
			return "actions"
		case strings.HasPrefix(name, "docker-compose") || stem == "compose":
			return "compose"
		case stem == "values" || strings.HasPrefix(name, "values-"): // a Helm chart's, which holds parts of manifests
			return "kubernetes"
		}
		return someData
	case ext == ".json":
		return someData
	case ext == ".dockerfile":
		return "dockerfile"
	case strings.HasPrefix(name, "dockerfile") || stem == "containerfile":
		if languageOf(file) == "" && ext != ".md" && ext != ".dockerignore" {
			return "dockerfile"
		}
	case ext == ".conf" || ext == ".nginx" || strings.Contains(file, "sites-available/") || strings.Contains(file, "sites-enabled/"):
		return someConf
	}
	return ""
}

var nginxBlock = regexp.MustCompile(`(?m)^\s*(?:(?:http|server)\s*\{|location\s+[/~=^@].*\{|(?:proxy_pass|ssl_protocols|add_header)\s.*;)`)

func formatOf(file, text string) string {
	switch format := formatByName(file); {
	case format == someConf && nginxBlock.MatchString(text):
		return "nginx"
	case format != someData:
		return format
	case isManifest(text):
		return "kubernetes"
	case strings.Contains(text, "Statement") && strings.Contains(text, "Effect") && strings.Contains(text, "Allow"):
		return "iam"
	case startsLine(text, "services:") && (strings.Contains(text, " image:") || strings.Contains(text, " build:")):
		return "compose"
	}
	return ""
}

// isManifest asks for both keys at the top of a document, where only Kubernetes has them.
func isManifest(text string) bool {
	if strings.Contains(text, `"apiVersion"`) {
		return strings.Contains(text, `"kind"`)
	}
	return startsLine(text, "apiVersion:") && startsLine(text, "kind:")
}

func startsLine(text, word string) bool {
	return strings.HasPrefix(text, word) || strings.Contains(text, "\n"+word)
}

// withoutSchemas blanks each CustomResourceDefinition. They are the bulk of many repositories' YAML,
// and only describe fields.
func withoutSchemas(text string) string {
	const kind, separator = "\nkind: CustomResourceDefinition\n", "\n---"
	if !strings.Contains(text, kind) {
		return text
	}
	docs := strings.Split(text, separator)
	for i, doc := range docs {
		if strings.Contains(doc, kind) && strings.Count(doc, "\nkind") == 1 {
			docs[i] = strings.Repeat("\n", strings.Count(doc, "\n"))
		}
	}
	return strings.Join(docs, separator)
}

// maxParsed bounds memory: parsers take up to 300 times a file's size. Hand-written files are far smaller.
const maxParsed = 1 << 20

func parse(format, file, text string) ([]*tree.Node, error) {
	if format == "kubernetes" {
		text = withoutSchemas(text)
	}
	if len(text) > maxParsed {
		return nil, fmt.Errorf("it is larger than %d MiB", maxParsed>>20)
	}
	switch format {
	case "terraform":
		return tree.HCL(text)
	case "dockerfile":
		return tree.Dockerfile(text)
	case "actions": // its ${{ }} is valid YAML, and what the rules look for
		return tree.YAML(text)
	}
	parser := tree.YAML
	if format == "nginx" {
		parser = tree.Nginx
	} else if path.Ext(plainName(file)) == ".json" {
		parser = tree.JSON
	}
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		if docs, err := parser(tree.Untemplate(text)); err == nil {
			return docs, nil
		}
	}
	return parser(text)
}
