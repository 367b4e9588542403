package deps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"

	cpb "github.com/google/osv-scalibr/binary/proto/config_go_proto"
	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/extractor/filesystem"
	"github.com/google/osv-scalibr/extractor/filesystem/language/dotnet/packagesconfig"
	"github.com/google/osv-scalibr/extractor/filesystem/language/dotnet/packageslockjson"
	"github.com/google/osv-scalibr/extractor/filesystem/language/golang/gomod"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/gradlelockfile"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/pomxml"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/pnpmlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/yarnlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/php/composerlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pdmlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/pipfilelock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/poetrylock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/requirements"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/uvlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/ruby/gemfilelock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/rust/cargolock"
)

// lockfile is a kind of file that gives exact versions.
type lockfile struct {
	ecosystem string
	extractor func(*cpb.PluginConfig) (filesystem.Extractor, error)
	// generated is false for the kinds that people write, such as go.mod.
	generated bool
	// shape is set for extractors that pass over what they do not understand. Some line must match it,
	// or else a damaged file would read as one without dependencies.
	shape *regexp.Regexp
}

var (
	yarnShape   = regexp.MustCompile(`(?m)^(# yarn lockfile|__metadata:|\s+"?version"?:? )`)
	gemShape    = regexp.MustCompile(`(?m)^(GEM|GIT|PATH|DEPENDENCIES)\s*$`)
	gradleShape = regexp.MustCompile(`(?m)^(empty=|[^:\s]+:[^:\s]+:\S+)`)
	conflict    = regexp.MustCompile(`(?m)^<{7} `)
)

var lockfiles = map[string]lockfile{
	"go.mod":                      {Go, gomod.New, false, nil},
	"pnpm-lock.yaml":              {NPM, pnpmlock.New, true, nil},
	"yarn.lock":                   {NPM, yarnlock.New, true, yarnShape},
	"poetry.lock":                 {PyPI, poetrylock.New, true, nil},
	"Pipfile.lock":                {PyPI, pipfilelock.New, true, nil},
	"uv.lock":                     {PyPI, uvlock.New, true, nil},
	"pdm.lock":                    {PyPI, pdmlock.New, true, nil},
	"Cargo.lock":                  {Cargo, cargolock.New, true, nil},
	"Gemfile.lock":                {RubyGems, gemfilelock.New, true, gemShape},
	"gems.locked":                 {RubyGems, gemfilelock.New, true, gemShape},
	"composer.lock":               {Packagist, composerlock.New, true, nil},
	"pom.xml":                     {Maven, pomxml.New, false, nil},
	"gradle.lockfile":             {Maven, gradlelockfile.New, true, gradleShape},
	"buildscript-gradle.lockfile": {Maven, gradlelockfile.New, true, gradleShape},
	"packages.lock.json":          {NuGet, packageslockjson.New, true, nil},
	"packages.config":             {NuGet, packagesconfig.New, false, nil},
}

func lockfileOf(file string) lockfile {
	if isRequirements(file) {
		return lockfile{ecosystem: PyPI, extractor: requirements.New}
	}
	return lockfiles[path.Base(file)]
}

// unread are lockfiles that have no extractor here. Naming them keeps their absence from looking clean.
var unread = map[string]string{
	"bun.lock": "Bun", "bun.lockb": "Bun", "deno.lock": "Deno", "mix.lock": "Mix", "pubspec.lock": "Pub",
	"Podfile.lock": "CocoaPods", "Package.resolved": "Swift", "conan.lock": "Conan", "renv.lock": "renv",
	"paket.lock": "Paket", "Gopkg.lock": "dep", "pylock.toml": "the pylock format",
}

func unsupported(file string) string { return unread[path.Base(file)] }

// silence stops the extractors from printing the target's text through their process-wide logger.
var silence = sync.OnceFunc(discardExtractorLog)

func (l lockfile) extract(ctx context.Context, tree fs.FS, file string, data []byte) ([]Package, error) {
	silence()
	if bytes.Contains(data, []byte("<<<<<<< ")) && conflict.Match(data) {
		return nil, errors.New("it holds an unresolved merge conflict")
	}
	if l.shape != nil && len(bytes.TrimSpace(data)) > 0 && !l.shape.Match(data) {
		return nil, fmt.Errorf("it is not in the format of a %s", path.Base(file))
	}
	others := &neighbours{FS: tree, guard: guardFor(file)}
	if err := others.guard(data); err != nil {
		return nil, err
	}
	e, err := l.extractor(&cpb.PluginConfig{})
	if err != nil {
		return nil, err
	}
	found, err := e.Extract(ctx, &filesystem.ScanInput{FS: others, Path: file, Reader: bytes.NewReader(data)})
	if err := cmp.Or(others.refused, err); err != nil {
		return nil, err
	}
	var pkgs []Package
	for _, p := range found.Packages {
		if pkg, ok := l.convert(p, file); ok {
			pkgs = append(pkgs, pkg)
		}
	}
	if l.ecosystem == Go {
		pkgs = selectedModules(pkgs, data)
	}
	locate(pkgs, data)
	return pkgs, nil
}

// convert leaves out what no registry serves, such as a workspace member or a local replacement.
func (l lockfile) convert(p *extractor.Package, file string) (Package, bool) {
	pkg := Package{Ecosystem: l.ecosystem, Name: p.Name, Version: p.Version, File: file}
	if at := p.Location.Descriptor; at != nil && at.File != nil {
		pkg.File, pkg.Line = at.File.Path, at.File.LineNumber
	}
	if meta, ok := p.Metadata.(*requirements.Metadata); ok {
		if len(p.Location.Related) > 0 {
			// An included file is read in its own right when its name says what it is.
			origin := p.Location.Related[0].File
			if Reads(origin.Path) {
				return pkg, false
			}
			pkg.File, pkg.Line = origin.Path, origin.LineNumber
		}
		if !strings.HasPrefix(meta.VersionComparator, "==") {
			pkg.Version = "" // the extractor gives a range's lower bound, which is rarely what runs
		}
	}
	if !exactVersion.MatchString(pkg.Version) {
		pkg.Version = ""
		return pkg, pkg.Name != "" && !l.generated && l.ecosystem != Go
	}
	return pkg, pkg.Name != "" && pkg.Version != "0.0.0-use.local"
}

var exactVersion = regexp.MustCompile(`^v?\d[\w.+!-]{0,200}$`)

// selectedModules keeps what a build uses: go.mod's version of a module, or else the highest in go.sum.
// The go line is only a minimum, so the standard library counts only when a toolchain is named.
func selectedModules(pkgs []Package, goMod []byte) []Package {
	best := map[string]Package{}
	for _, p := range sorted(pkgs) {
		old, seen := best[p.Name]
		if order, _ := Compare(Go, p.Version, old.Version); !seen || path.Base(old.File) == "go.sum" && order > 0 {
			best[p.Name] = p
		}
	}
	if !bytes.Contains(goMod, []byte("\ntoolchain go")) {
		delete(best, "stdlib")
	}
	pkgs = pkgs[:0]
	for _, p := range best {
		pkgs = append(pkgs, p)
	}
	return pkgs
}
