package snapshot

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Kind says what a file is for. Files of every kind can be read and searched; only source is hunted.
type Kind string

// The kinds. Text that is nothing else is source, and no header or attribute changes a kind.
const (
	KindSource   Kind = "source" // code, templates, configuration, manifests, CI and deployment files
	KindTest     Kind = "test"
	KindVendored Kind = "vendored"
	KindDoc      Kind = "doc"
	KindData     Kind = "data" // lockfiles, tables, translations, styles, drawings
	KindMinified Kind = "minified"
	KindHuge     Kind = "huge" // source over 512 KiB
)

const (
	hugeBytes = 512 << 10
	// Structured files past this size are data sets rather than configuration that someone wrote.
	bigDataBytes = 128 << 10
	// Hand-written scripts average under 100 bytes a line. Some minifiers wrap at 500.
	minifiedLineBytes = 250
	minifiedBytes     = 8 << 10
)

var (
	vendorDirs = wordSet("node_modules bower_components jspm_packages site-packages third_party third-party thirdparty .yarn")
	// Under these, a directory named vendor or test is a part of the application: app/controllers/vendor.
	liveDirs = wordSet("controllers controller routes views pages api handlers models services templates endpoints main .github")
	testDirs = wordSet("test tests __tests__ __mocks__ __snapshots__ __fixtures__ testdata androidtest cypress")
	// A bare "spec" directory often holds API definitions, so only its tests' own suffix counts.
	testName = regexp.MustCompile(`_test\.(go|py|rb|exs|dart|cc|cpp)$|_spec\.rb$|\.(test|spec|cy)\.[cm]?[jt]sx?$|^(conftest|tests|test_.+)\.py$`)

	lockfiles = wordSet(`package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum
		packages.lock.json package.resolved .terraform.lock.hcl`)
	dataExts = wordSet(`.lock .lockfile .csv .tsv .jsonl .ndjson .geojson .svg .css .scss .sass .less .styl .po .pot
		.xlf .xliff .arb .strings .resx .map .snap .golden .log`)
	structuredExts = wordSet(".json .xml .yaml .yml .properties")
	dataDirs       = wordSet("locale locales i18n l10n translations fixtures")
	docExts        = wordSet(".md .markdown .rst .adoc .asciidoc .rdoc .txt")
	docNames       = wordSet("readme license licence copying notice authors contributors changelog changes patents")
	// Text files that drive a build or a server.
	liveText   = regexp.MustCompile(`requirements|constraints|cmakelists|robots|config|secret|passw|credential|(^|/)templates/`)
	scriptExts = wordSet(".js .mjs .cjs .css")
)

func classify(name, text string) Kind {
	name = strings.ToLower(name)
	dir, base := path.Split(name)
	dirs, ext := strings.Split(dir, "/"), path.Ext(base)
	switch {
	case isVendored(dirs):
		return KindVendored
	case scriptExts[ext] && isMinified(base, text):
		return KindMinified
	case lockfiles[base], strings.HasSuffix(base, ".postman_collection.json"), strings.TrimSpace(text) == "":
		return KindData
	case isTest(dirs, base):
		return KindTest
	}
	if !strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "<?php") { // a program, whatever its name
		switch {
		case dataExts[ext], structuredExts[ext] && isDataSet(dirs, ext, text):
			return KindData
		case docNames[base], docExts[ext] && (ext != ".txt" || !liveText.MatchString(name)):
			return KindDoc
		}
	}
	if len(text) > hugeBytes {
		return KindHuge
	}
	return KindSource
}

// libraryBytes is larger than the scripts that people write for their own pages.
const libraryBytes = 64 << 10

var releaseBanner = regexp.MustCompile(`^\s*/\*[^\x00]{0,200}?\bv?\d+\.\d+\.\d+`)

// markLibraries finds browser libraries that were copied in as released: a large script that opens
// with a version, beside its own minified form. No one of the three signs is enough.
func (s *Snapshot) markLibraries() {
	for i, file := range s.Files {
		stem, script := strings.CutSuffix(file.Path, ".js")
		if !script || file.Kind != KindSource && file.Kind != KindHuge || file.Size < libraryBytes {
			continue
		}
		if twin, _ := s.File(stem + ".min.js"); twin.Kind == KindMinified && releaseBanner.MatchString(s.contents[i].text) {
			s.Files[i].Kind = KindVendored
		}
	}
}

func isVendored(dirs []string) bool {
	return anyIn(dirs, vendorDirs) || beforeLiveDir(dirs, func(d string) bool { return d == "vendor" })
}

func isTest(dirs []string, base string) bool {
	return testName.MatchString(base) ||
		beforeLiveDir(dirs, func(d string) bool { return testDirs[d] || strings.HasSuffix(d, ".tests") })
}

// beforeLiveDir reports whether a directory matches that is not itself inside one of liveDirs.
func beforeLiveDir(dirs []string, match func(string) bool) bool {
	i := slices.IndexFunc(dirs, match)
	if i < 0 {
		return false
	}
	// services/billing/tests is a service's test suite; controllers/test and src/main/**/test are live.
	return i == 0 || !slices.Contains(dirs[:i], "main") && dirs[0] != ".github" && (!liveDirs[dirs[i-1]] || dirs[i] != "test" && dirs[i] != "vendor")
}

func isDataSet(dirs []string, ext, text string) bool {
	isYAML := ext == ".yaml" || ext == ".yml" // long deployment manifests are common
	return anyIn(dirs, dataDirs) || len(text) > bigDataBytes && !isYAML
}

// isMinified goes by the shape of the text, so that readable code named x.min.js is still source.
func isMinified(base, text string) bool {
	average := len(text) / max(countLines(text), 1)
	if strings.Contains(base, ".min.") {
		return average > minifiedLineBytes/2
	}
	return len(text) > minifiedBytes && average > minifiedLineBytes
}

func anyIn(dirs []string, set map[string]bool) bool {
	return slices.ContainsFunc(dirs, func(d string) bool { return set[d] })
}
