package deps

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
)

// manifest is a kind of file in which people declare a package and what it needs.
type manifest struct {
	ecosystem string
	parse     func(data []byte) (declaration, error)
	// locks are the files, in the same folder or above it, that resolve the requirements.
	locks []string
}

// declaration is what a manifest says. A requirement's version is empty unless it is exact.
type declaration struct {
	name, version string
	requires      []Package
	// opaque marks a manifest that is a program, whose requirements only its own tool can list.
	opaque bool
}

func (d *declaration) require(name, version string) {
	if !exactVersion.MatchString(version) {
		version = ""
	}
	d.requires = append(d.requires, Package{Name: name, Version: version})
}

var (
	npmLocks    = []string{"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"}
	pythonLocks = []string{"poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock", "requirements.txt", "pylock.toml"}
	rubyLocks   = []string{"Gemfile.lock", "gems.locked"}
	gradleLocks = []string{"gradle.lockfile"}
	nugetLocks  = []string{"packages.lock.json"}
)

// manifests is keyed by file name or by extension.
var manifests = map[string]manifest{
	"go.mod":           {Go, parseGoMod, nil},
	"package.json":     {NPM, parsePackageJSON, npmLocks},
	"pyproject.toml":   {PyPI, parsePyproject, pythonLocks},
	"setup.cfg":        {PyPI, parseSetupCfg, pythonLocks},
	"setup.py":         {PyPI, parseSetupPy, pythonLocks},
	"Pipfile":          {PyPI, parsePipfile, pythonLocks},
	"Cargo.toml":       {Cargo, parseCargo, []string{"Cargo.lock"}},
	"pom.xml":          {Maven, parsePOM, nil},
	"build.gradle":     {Maven, parseGradle, gradleLocks},
	"build.gradle.kts": {Maven, parseGradle, gradleLocks},
	"Gemfile":          {RubyGems, parseRuby, rubyLocks},
	".gemspec":         {RubyGems, parseRuby, rubyLocks},
	"composer.json":    {Packagist, parseComposer, []string{"composer.lock"}},
	".csproj":          {NuGet, parseProject, nugetLocks},
	".fsproj":          {NuGet, parseProject, nugetLocks},
	".vbproj":          {NuGet, parseProject, nugetLocks},
}

func manifestOf(file string) manifest {
	if m, ok := manifests[path.Base(file)]; ok {
		return m
	}
	return manifests[path.Ext(file)]
}

func (m manifest) read(tree fs.FS, file string, data []byte) (Reading, error) {
	d, err := m.parse(data)
	if err != nil {
		return Reading{}, err
	}
	var r Reading
	if d.name != "" {
		if !exactVersion.MatchString(d.version) {
			d.version = ""
		}
		r.Provides = []Package{{Ecosystem: m.ecosystem, Name: d.name, Version: d.version, File: file}}
		locate(r.Provides, data)
	}
	if len(d.requires) == 0 && !d.opaque || m.locked(tree, path.Dir(file)) {
		return r, nil
	}
	for _, p := range d.requires {
		p.Ecosystem, p.File = m.ecosystem, file
		r.Packages = append(r.Packages, p)
	}
	locate(r.Packages, data)
	r.Sort()
	r.Unresolved = cmp.Or(describeUnresolved(r.Packages), "no lockfile, so only the versions written here are known: commit a lockfile")
	return r, nil
}

// locked looks upwards too, because a workspace has one lockfile at its root.
func (m manifest) locked(tree fs.FS, dir string) bool {
	here := slices.ContainsFunc(m.locks, func(name string) bool { return exists(tree, path.Join(dir, name)) })
	return here || dir != "." && m.locked(tree, path.Dir(dir))
}
