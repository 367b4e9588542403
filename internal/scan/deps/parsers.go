package deps

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"io"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"
)

func parseGoMod(data []byte) (declaration, error) {
	return declaration{name: modfile.ModulePath(data)}, nil
}

var fullSemver = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// requireSemver takes a version as exact only when it has all three parts: "1.2" and "1.x" are ranges.
func (d *declaration) requireSemver(name, version string) {
	d.require(name, fullSemver.FindString(strings.TrimPrefix(version, "=")))
}

func parsePackageJSON(data []byte) (declaration, error) {
	var m struct {
		Name, Version                                       string
		Dependencies, DevDependencies, OptionalDependencies map[string]string
	}
	err := json.Unmarshal(data, &m)
	d := declaration{name: m.Name, version: m.Version}
	for _, group := range []map[string]string{m.Dependencies, m.DevDependencies, m.OptionalDependencies} {
		for name, version := range group {
			d.requireSemver(name, version)
		}
	}
	return d, err
}

func parseComposer(data []byte) (declaration, error) {
	var m struct {
		Name, Version string
		Require       map[string]string
	}
	err := json.Unmarshal(data, &m)
	d := declaration{name: m.Name, version: m.Version}
	for name, version := range m.Require {
		if strings.Contains(name, "/") { // the rest are PHP itself and its extensions
			d.requireSemver(name, version)
		}
	}
	return d, err
}

var pythonRequirement = regexp.MustCompile(`^\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:===?\s*([^\s;,]+))?`)

func (d *declaration) requirePython(specs []string) {
	for _, spec := range specs {
		if m := pythonRequirement.FindStringSubmatch(spec); m != nil {
			d.require(m[1], m[2])
		}
	}
}

func parsePyproject(data []byte) (declaration, error) {
	var m struct {
		Project struct {
			Name, Version string
			Dependencies  []string
		}
		Tool struct {
			Poetry struct {
				Name, Version string
				Dependencies  map[string]any
			}
		}
	}
	err := toml.Unmarshal(data, &m)
	poetry := m.Tool.Poetry
	d := declaration{name: cmp.Or(m.Project.Name, poetry.Name), version: cmp.Or(m.Project.Version, poetry.Version)}
	d.requirePython(m.Project.Dependencies)
	delete(poetry.Dependencies, "python")
	for name, spec := range poetry.Dependencies {
		version, _ := spec.(string)
		d.require(name, strings.TrimPrefix(version, "=="))
	}
	return d, err
}

func parsePipfile(data []byte) (declaration, error) {
	var m struct{ Packages map[string]any }
	err := toml.Unmarshal(data, &m)
	var d declaration
	for name, spec := range m.Packages {
		version, _ := spec.(string)
		d.require(name, strings.TrimPrefix(version, "=="))
	}
	return d, err
}

// capture returns the first group of the first match, or nothing.
func capture(re *regexp.Regexp, data []byte) []byte {
	if m := re.FindSubmatch(data); m != nil {
		return m[1]
	}
	return nil
}

var (
	cfgMetadata = regexp.MustCompile(`(?m)^\[metadata\]\n((?:[^\[\n].*\n?|\n)*)`)
	cfgName     = regexp.MustCompile(`(?m)^name *[=:] *(\S+)`)
	cfgVersion  = regexp.MustCompile(`(?m)^version *[=:] *(\S+)`)
	cfgRequires = regexp.MustCompile(`(?m)^install_requires *[=:](.*(?:\n[ \t].*)*)`)
	setupName   = regexp.MustCompile(`(?s)\bsetup\(.*?\bname\s*=\s*["']([\w.-]+)["']`)
)

func parseSetupCfg(data []byte) (declaration, error) {
	metadata := capture(cfgMetadata, data)
	d := declaration{name: string(capture(cfgName, metadata)), version: string(capture(cfgVersion, metadata))}
	d.requirePython(strings.Split(string(capture(cfgRequires, data)), "\n"))
	return d, nil
}

func parseSetupPy(data []byte) (declaration, error) {
	return declaration{name: string(capture(setupName, data)), opaque: bytes.Contains(data, []byte("install_requires"))}, nil
}

func parseCargo(data []byte) (declaration, error) {
	var m struct {
		Package struct {
			Name    string
			Version any // a table when the workspace sets it
		}
		Dependencies map[string]any
	}
	err := toml.Unmarshal(data, &m)
	d := declaration{name: m.Package.Name}
	d.version, _ = m.Package.Version.(string)
	for name, spec := range m.Dependencies {
		version, _ := spec.(string)
		if !strings.HasPrefix(version, "=") { // to Cargo a bare version is a range
			version = ""
		}
		d.requireSemver(name, version)
	}
	return d, err
}

// decodeXML ignores a declared encoding: the names that are wanted are ASCII in all of them.
func decodeXML(data []byte, into any) error {
	dec := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(data, nil)))
	dec.Entity = xml.HTMLEntity
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return dec.Decode(into)
}

func parsePOM(data []byte) (declaration, error) {
	var m struct {
		Group         string `xml:"groupId"`
		Artifact      string `xml:"artifactId"`
		Version       string `xml:"version"`
		ParentGroup   string `xml:"parent>groupId"`
		ParentVersion string `xml:"parent>version"`
	}
	if err := decodeXML(data, &m); err != nil || m.Artifact == "" {
		return declaration{}, err
	}
	return declaration{name: cmp.Or(m.Group, m.ParentGroup) + ":" + m.Artifact, version: cmp.Or(m.Version, m.ParentVersion)}, nil
}

func parseProject(data []byte) (declaration, error) {
	var m struct {
		Name       string `xml:"PropertyGroup>PackageId"`
		Version    string `xml:"PropertyGroup>Version"`
		References []struct {
			Name      string `xml:"Include,attr"`
			Attribute string `xml:"Version,attr"`
			Element   string `xml:"Version"`
		} `xml:"ItemGroup>PackageReference"`
	}
	err := decodeXML(data, &m)
	d := declaration{name: m.Name, version: m.Version}
	for _, ref := range m.References {
		if ref.Name != "" { // NuGet takes the lowest version allowed, so a bare one is what runs
			d.require(ref.Name, strings.Trim(cmp.Or(ref.Attribute, ref.Element), "[]"))
		}
	}
	return d, err
}

var gradleDependency = regexp.MustCompile(`^\s*\w*(?:[iI]mplementation|[aA]pi|[cC]ompile|[rR]untime)(?:Only)?[ (]+["']([\w.-]+:[\w.-]+)(?::([^"':@]+))?`)

func parseGradle(data []byte) (declaration, error) {
	d := declaration{opaque: bytes.Contains(data, []byte("dependencies"))}
	n := 0
	for line := range strings.Lines(string(data)) {
		n++
		if m := gradleDependency.FindStringSubmatch(line); m != nil {
			if strings.HasSuffix(m[2], "+") {
				m[2] = ""
			}
			d.require(m[1], m[2])
			d.requires[len(d.requires)-1].Line = n
		}
	}
	return d, nil
}

var (
	gemName       = regexp.MustCompile(`(?m)^\s*\w+\.name\s*=\s*["']([\w.-]+)["']`)
	gemVersion    = regexp.MustCompile(`(?m)^\s*\w+\.version\s*=\s*["']([\w.-]+)["']`)
	gemDependency = regexp.MustCompile(`(?m)^\s*(?:gem|\w+\.add_(?:runtime_)?dependency)[ (]+["']([\w.-]+)["'](?:, *["'](?:= *)?([^"']+))?`)
)

func parseRuby(data []byte) (declaration, error) {
	d := declaration{name: string(capture(gemName, data)), version: string(capture(gemVersion, data))}
	for _, m := range gemDependency.FindAllSubmatch(data, -1) {
		d.require(string(m[1]), string(m[2]))
	}
	return d, nil
}
