package deps

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/osv-scalibr/semantic"
)

// The ecosystems, as OSV spells them.
const (
	Go        = "Go"
	Maven     = "Maven"
	NuGet     = "NuGet"
	Packagist = "Packagist"
	PyPI      = "PyPI"
	RubyGems  = "RubyGems"
	Cargo     = "crates.io"
	NPM       = "npm"
)

// Ecosystems lists every ecosystem whose lockfiles are read, sorted.
func Ecosystems() []string {
	return []string{Go, Maven, NuGet, Packagist, PyPI, RubyGems, Cargo, NPM}
}

// maxVersion bounds the big-number arithmetic of a comparison. A Go pseudo-version has about 40 bytes.
const maxVersion = 256

// Compare orders two versions by their ecosystem's rules: negative when a is older, zero when equal.
func Compare(ecosystem, a, b string) (int, error) {
	if a == "" || b == "" || len(a) > maxVersion || len(b) > maxVersion {
		return 0, fmt.Errorf("a version must have 1 to %d characters", maxVersion)
	}
	parsed, err := semantic.Parse(a, ecosystem)
	if err != nil {
		return 0, fmt.Errorf("version %q: %w", a, err)
	}
	order, err := parsed.CompareStr(b)
	if err != nil {
		return 0, fmt.Errorf("version %q: %w", b, err)
	}
	return order, nil
}

var pythonSeparators = regexp.MustCompile(`[-_.]+`)

// Normalize returns the one spelling shared by all names that the ecosystem takes for the same package.
func Normalize(ecosystem, name string) string {
	switch ecosystem {
	case PyPI:
		return pythonSeparators.ReplaceAllString(strings.ToLower(name), "-")
	case Cargo:
		return strings.ReplaceAll(strings.ToLower(name), "_", "-")
	case NuGet, Packagist:
		return strings.ToLower(name)
	}
	return name
}
