// Package rules holds the rule pack for configuration, permissions and data handling, and the
// operator's changes to it. Nothing in a scanned repository can add, disable or silence a rule.
package rules

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/rules/tree"
)

// Rule is one check, as a rule file gives it.
type Rule struct {
	ID      string `yaml:"id"`
	Domain  string `yaml:"domain"`
	Level   string `yaml:"level"`
	CWE     string `yaml:"cwe"`
	Message string `yaml:"message"`
	Remedy  string `yaml:"remedy"`
	// Match lists the alternative ways in which the flaw is written.
	Match    []Matcher `yaml:"match"`
	Examples []Example `yaml:"examples"`
}

// Matcher finds a flaw either in a parsed format, by its Condition, or in a language's lines, by Pattern.
type Matcher struct {
	In []string `yaml:"in"`

	// When must all hold at the root of the document.
	When      []Condition `yaml:"when"`
	Condition `yaml:",inline"`

	// Pattern is tried on the lines that hold one of the Keywords, and must start outside comments and strings.
	Keywords []string `yaml:"keywords"`
	Pattern  string   `yaml:"pattern"`
	// Unless excuses a match when it is found on that line or the two after it.
	Unless string `yaml:"unless"`

	pattern, unless *regexp.Regexp
}

// Condition holds for each node that At selects and that passes all the other tests.
type Condition struct {
	At string `yaml:"at"`
	// Key and Is must match all of the key and the value, in any letter case. Has must be found in
	// the value, and Not must not.
	Key string `yaml:"key"`
	Is  string `yaml:"is"`
	Has string `yaml:"has"`
	Not string `yaml:"not"`
	// With must all hold below the node, and Without must all fail. The hit is placed on the first With.
	With    []Condition `yaml:"with"`
	Without []Condition `yaml:"without"`

	at                tree.Path
	key, is, has, not *regexp.Regexp
}

// Example gives contents for a file of some name: each of Hit must match, and none of Miss.
type Example struct {
	File string   `yaml:"file"`
	Hit  []string `yaml:"hit"`
	Miss []string `yaml:"miss"`
}

var (
	idForm  = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,99}$`)
	cweForm = regexp.MustCompile(`^CWE-\d+$`)
)

func (r *Rule) compile() error {
	switch {
	case !idForm.MatchString(r.ID):
		return errors.New("id must be lower-case letters, digits and dashes")
	case !slices.Contains([]string{"configuration", "permissions", "data"}, r.Domain):
		return errors.New("domain must be configuration, permissions or data")
	case !slices.Contains([]string{"error", "warning", "note"}, r.Level):
		return errors.New("level must be error, warning or note")
	case !cweForm.MatchString(r.CWE):
		return errors.New("cwe must have the form CWE-79")
	case strings.TrimSpace(r.Message) == "" || strings.TrimSpace(r.Remedy) == "":
		return errors.New("it needs a message and a remedy")
	case len(r.Match) == 0:
		return errors.New("it needs at least one entry under match")
	}
	for i := range r.Match {
		if err := r.Match[i].compile(); err != nil {
			return fmt.Errorf("match %d: %w", i+1, err)
		}
	}
	return nil
}

func (m *Matcher) compile() error {
	if len(m.In) == 0 {
		return errors.New("`in` must name a format or language")
	}
	for _, name := range m.In {
		_, isLanguage := languages[name]
		switch isFormat := slices.Contains(formats, name); {
		case !isFormat && !isLanguage:
			return fmt.Errorf("unknown `in` %q: choose from %s", name, strings.Join(slices.Concat(formats, slices.Sorted(maps.Keys(languages))), ", "))
		case isFormat && (m.At == "" || m.Pattern+m.Unless != "" || len(m.Keywords) > 0):
			return fmt.Errorf("%s is parsed: give `at`, and no pattern, keywords or unless", name)
		case isLanguage && (m.Pattern == "" || len(m.Keywords) == 0 || m.At+m.Key+m.Is+m.Has+m.Not != "" || len(m.When)+len(m.With)+len(m.Without) > 0):
			return fmt.Errorf("%s is matched by line: give `pattern` and `keywords`, and no conditions", name)
		}
	}
	for i, word := range m.Keywords {
		if m.Keywords[i] = lowerASCII(word); word == "" {
			return errors.New("a keyword is empty")
		}
	}
	return errors.Join(compile(&m.pattern, "%s", m.Pattern), compile(&m.unless, "%s", m.Unless), m.Condition.compile(), compileAll(m.When))
}

func (c *Condition) compile() (err error) {
	const whole = `(?is)^(?:%s)$`
	c.at, err = tree.ParsePath(c.At)
	return errors.Join(err, compile(&c.key, whole, c.Key), compile(&c.is, whole, c.Is), compile(&c.has, "%s", c.Has),
		compile(&c.not, "%s", c.Not), compileAll(c.With), compileAll(c.Without))
}

func compileAll(conditions []Condition) (err error) {
	for i := range conditions {
		err = errors.Join(err, conditions[i].compile())
	}
	return err
}

func compile(into **regexp.Regexp, frame, expr string) (err error) {
	if expr != "" {
		*into, err = regexp.Compile(fmt.Sprintf(frame, expr))
	}
	return err
}

// checkExamples runs the rule, alone, on its examples.
func (r *Rule) checkExamples() error {
	alone := newPack([]*Rule{r})
	hits, misses := 0, 0
	for _, e := range r.Examples {
		hits, misses = hits+len(e.Hit), misses+len(e.Miss)
		for i, text := range slices.Concat(e.Hit, e.Miss) {
			found, err := alone.Check(e.File, text)
			switch wanted := i < len(e.Hit); {
			case err != nil:
				return fmt.Errorf("the example %q does not parse: %w", text, err)
			case wanted && len(found) == 0:
				return fmt.Errorf("it does not match the example %q in a file named %q", text, e.File)
			case !wanted && len(found) > 0:
				return fmt.Errorf("it matches the example %q, which it must miss", text)
			}
		}
	}
	if hits == 0 || misses == 0 {
		return errors.New("it needs an example under `hit` and one under `miss`")
	}
	return nil
}
