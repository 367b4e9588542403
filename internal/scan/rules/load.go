package rules

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Format is the newest version of rule files that this build reads.
const Format = 1

// maxRuleFile is about a hundred times the built-in pack.
const maxRuleFile = 8 << 20

// Settings are an operator's changes to the built-in pack: the `rules` key of fleet.yaml.
type Settings struct {
	// Files are rule files to add. Their examples are run when they are loaded.
	Files   []string  `yaml:"files" json:"files,omitempty"`
	Disable []Disable `yaml:"disable" json:"disable,omitempty"`
	Allow   []Allow   `yaml:"allow" json:"allow,omitempty"`
}

// Disable turns one rule of the pack off everywhere.
type Disable struct {
	Rule   string `yaml:"rule" json:"rule"`
	Reason string `yaml:"reason" json:"reason"`
}

//go:embed pack/*.yaml
var packFiles embed.FS

var builtin = sync.OnceValues(func() (all []*Rule, err error) {
	names, err := fs.Glob(packFiles, "pack/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		data, err := packFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		// The package's tests run these examples, so that no start-up pays for them.
		if all, err = appendRules(all, data, (*Rule).compile); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
})

// Load returns the built-in pack with the operator's changes. The zero Settings change nothing.
func Load(s Settings) (*Pack, error) {
	all, err := builtin()
	if err != nil {
		return nil, err
	}
	all = slices.Clone(all)
	for _, name := range s.Files {
		if all, err = appendFile(all, name); err != nil {
			return nil, fmt.Errorf("rule file %s: %w", name, err)
		}
	}
	off := map[string]bool{}
	for i, d := range s.Disable {
		if !hasRule(all, d.Rule) {
			return nil, fmt.Errorf("rules.disable, entry %d: the pack has no rule %q; for a secret rule, an advisory or an imported rule, use rules.allow", i+1, d.Rule)
		}
		if strings.TrimSpace(d.Reason) == "" {
			return nil, fmt.Errorf("rules.disable, entry %d: give a reason for disabling %s", i+1, d.Rule)
		}
		off[d.Rule] = true
	}
	p := newPack(slices.DeleteFunc(slices.Clone(all), func(r *Rule) bool { return off[r.ID] }))
	for _, r := range all {
		if off[r.ID] {
			p.disabled[r.Domain]++
		}
	}
	for i, a := range s.Allow {
		if err := p.allow(a); err != nil {
			return nil, fmt.Errorf("rules.allow, entry %d: %w", i+1, err)
		}
	}
	return p, nil
}

func hasRule(all []*Rule, id string) bool {
	return slices.ContainsFunc(all, func(r *Rule) bool { return r.ID == id })
}

func appendFile(all []*Rule, name string) ([]*Rule, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxRuleFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxRuleFile {
		return nil, fmt.Errorf("it is larger than %d MiB: split it", maxRuleFile>>20)
	}
	return appendRules(all, data, func(r *Rule) error {
		if err := r.compile(); err != nil {
			return err
		}
		return r.checkExamples()
	})
}

// ruleFile is read twice: with yaml.Node for its format and lines, then strictly with Rule.
type ruleFile[R Rule | yaml.Node] struct {
	Format int `yaml:"format"`
	Rules  []R `yaml:"rules"`
}

func appendRules(all []*Rule, data []byte, prepare func(*Rule) error) ([]*Rule, error) {
	var outline ruleFile[yaml.Node]
	if err := yaml.Unmarshal(data, &outline); err != nil {
		return nil, err
	}
	if outline.Format > Format {
		return nil, fmt.Errorf("it has format %d, and this build reads up to %d: upgrade auditfleet", outline.Format, Format)
	}
	if len(outline.Rules) == 0 {
		return nil, errors.New("it has no list under `rules`")
	}
	var file ruleFile[Rule]
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	if err := dec.Decode(&file); err != nil {
		return nil, err
	}
	var more ruleFile[yaml.Node]
	if err := dec.Decode(&more); len(more.Rules) > 0 || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New("it has a second document: put all rules in one list")
	}
	for i := range file.Rules {
		r := &file.Rules[i]
		err := prepare(r)
		if hasRule(all, r.ID) {
			err = errors.New("another rule has this id")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: rule %q: %w", outline.Rules[i].Line, r.ID, err)
		}
		all = append(all, r)
	}
	return all, nil
}
