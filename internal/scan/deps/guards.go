package deps

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// The guards refuse files on which an extractor would run out of stack or memory, which Go cannot
// recover from. No real file comes near their limits.

// maxTOMLDepth counts keys and values. A real lockfile reaches about ten.
const maxTOMLDepth = 64

func guardTOML(data []byte) error {
	var p unstable.Parser
	for p.Reset(data); p.NextExpression(); {
		if tomlTooDeep(p.Expression(), 0) {
			return fmt.Errorf("it nests more than %d deep", maxTOMLDepth)
		}
	}
	if problem, ok := errors.AsType[*unstable.ParserError](p.Error()); ok && len(problem.Highlight) > 0 {
		return fmt.Errorf("line %d: %w", p.Shape(p.Range(problem.Highlight)).Start.Line, problem)
	}
	return p.Error()
}

func tomlTooDeep(n *unstable.Node, depth int) bool {
	for children := n.Children(); depth <= maxTOMLDepth && children.Next(); {
		if children.Node().Kind == unstable.Key {
			depth++
		}
	}
	for children := n.Children(); depth <= maxTOMLDepth && children.Next(); {
		if tomlTooDeep(children.Node(), depth+1) {
			return true
		}
	}
	return depth > maxTOMLDepth
}

// maxContinued allows a hundred hashes for each of a thousand requirements.
const maxContinued = 100_000

func guardRequirements(data []byte) error {
	if bytes.Count(data, []byte(`\`)) > maxContinued {
		return fmt.Errorf("it has more than %d continued lines", maxContinued)
	}
	return nil
}

// maxExpansion bounds the text that a POM's ${properties} stand for.
const maxExpansion = 16 << 20

var (
	pomValue     = regexp.MustCompile(`<([^\s<>/!]+)[^<>]*>((?:[^<]|<!\[CDATA\[|<!--[^<]*-->)+)`)
	pomReference = regexp.MustCompile(`\$\{([^}$]*)\}`)
	pomPrefix    = strings.NewReplacer("project.", "", "pom.", "", "parent.", "")
)

// pomProperties has the values of each element name in a POM and in the parents read so far.
type pomProperties map[string][]string

func (p pomProperties) guard(data []byte) error {
	for _, m := range pomValue.FindAllSubmatch(data, -1) {
		if name, value := pomPrefix.Replace(string(m[1])), bytes.TrimSpace(m[2]); len(value) > 0 {
			p[name] = append(p[name], string(value))
		}
	}
	total, sizes := 0, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		for _, value := range p[name] {
			total += p.expanded(value, sizes)
		}
	}
	if total > maxExpansion {
		return errors.New("its properties expand too far")
	}
	return nil
}

// expanded estimates the length of a value from above, remembering the longest of each name in sizes.
func (p pomProperties) expanded(value string, sizes map[string]int) int {
	size := len(value)
	for _, m := range pomReference.FindAllStringSubmatch(value, -1) {
		name := pomPrefix.Replace(m[1])
		if _, started := sizes[name]; !started {
			sizes[name] = 0
			for _, definition := range p[name] {
				sizes[name] = max(sizes[name], p.expanded(definition, sizes))
			}
		}
		size = min(size+sizes[name], maxExpansion+1)
	}
	return size
}

// guardFor returns the check for a file, which also has to pass each file that the extractor opens for it.
func guardFor(file string) func([]byte) error {
	switch path.Base(file) {
	case "Cargo.lock", "poetry.lock", "uv.lock", "pdm.lock":
		return guardTOML
	case "pom.xml":
		return pomProperties{}.guard
	}
	if isRequirements(file) {
		return guardRequirements
	}
	return func([]byte) error { return nil }
}
