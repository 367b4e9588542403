package deps

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func treeOf(files map[string]string) fs.FS {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func describe(pkgs []Package) string {
	var parts []string
	for _, p := range pkgs {
		parts = append(parts, fmt.Sprintf("%s %s@%s:%d", p.Ecosystem, p.Name, p.Version, p.Line))
	}
	return strings.Join(parts, ", ")
}

const tomlLock = "version = 1\n\n[[package]]\nname = \"a\"\nversion = \"1.2.3\"\nsource = { registry = \"r\" }\n"

// Each case is read as it is, and as Windows would save it.
func TestRead(t *testing.T) {
	for _, c := range []struct{ file, text, uses, provides string }{
		{"go.mod", "module x.test/m\n\ngo 1.21\n\nrequire x.test/a v1.2.3\nrequire x.test/b v1.0.0\nreplace x.test/b => ../b\n", "Go x.test/a@1.2.3:5", "Go x.test/m@:1"},
		{"go.mod", "module m\ngo 1.21\ntoolchain go1.22.3\n", "Go stdlib@1.22.3:3", "Go m@:1"},
		{"package-lock.json", "{\"packages\": {\n\"\": {\"version\": \"9.0.0\"},\n\"node_modules/w\": {\"link\": true},\n\"node_modules/x/node_modules/@s/a\": {\"version\": \"1.2.3\"},\n\"node_modules/c\": {\"name\": \"b\", \"version\": \"2.0.0\"}}}", "npm @s/a@1.2.3:4, npm b@2.0.0:5", ""},
		{"package-lock.json", "{\"dependencies\": {\n\"a\": {\"version\": \"1.2.3\", \"dependencies\": {\n\"c\": {\"version\": \"npm:b@2.0.0\"}}}}}", "npm a@1.2.3:2, npm b@2.0.0:3", ""},
		{"yarn.lock", "# yarn lockfile v1\n\na@^1.0.0:\n  version \"1.2.3\"\n", "npm a@1.2.3:3", ""},
		{"pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages:\n  a@1.2.3:\n    resolution: {integrity: x}\n", "npm a@1.2.3:3", ""},
		{"requirements/dev.txt", "a[x]==1.2.3 ; python_version > '3'\n# c==1\nb>=2\n", "PyPI a@1.2.3:1, PyPI b@:3", ""},
		{"poetry.lock", "[[package]]\nname = \"a\"\nversion = \"1.2.3\"\n", "PyPI a@1.2.3:2", ""},
		{"uv.lock", tomlLock, "PyPI a@1.2.3:4", ""},
		{"pdm.lock", tomlLock, "PyPI a@1.2.3:4", ""},
		{"Pipfile.lock", "{\"default\": {\n\"a\": {\"version\": \"==1.2.3\"}}}", "PyPI a@1.2.3:2", ""},
		{"Cargo.lock", "[[package]]\nname = \"a\"\nversion = \"1.2.3\"\n", "crates.io a@1.2.3:2", ""},
		{"Gemfile.lock", "GEM\n  specs:\n    a (1.2.3-x86_64-linux)\n      b (>= 1)\n", "RubyGems a@1.2.3:3", ""},
		{"composer.lock", "{\"packages\": [\n{\"name\": \"v/a\", \"version\": \"v1.2.3\"}]}", "Packagist v/a@v1.2.3:2", ""},
		{"gradle.lockfile", "# a comment\ng:a:1.2.3=runtimeClasspath\nempty=\n", "Maven g:a@1.2.3:2", ""},
		{"pom.xml", "<project><groupId>g</groupId>\n<artifactId>m</artifactId><version>1</version><properties><v>1.2.3</v></properties><dependencies>\n<dependency><groupId>g</groupId><artifactId>a</artifactId><version>${v}</version></dependency></dependencies></project>", "Maven g:a@1.2.3:3", "Maven g:m@1:1"},
		{"packages.lock.json", "{\"dependencies\": {\"net8.0\": {\n\"A.B\": {\n\"resolved\": \"1.2.3\"}}}}", "NuGet A.B@1.2.3:2", ""},
		{"packages.config", "<packages>\n<package id=\"A\" version=\"1.2.3\"/></packages>", "NuGet A@1.2.3:2", ""},
		{"m.csproj", "<Project><ItemGroup>\n<PackageReference Include=\"A\" Version=\"1.2.3\"/></ItemGroup></Project>", "NuGet A@1.2.3:2", ""},
		{"build.gradle", "dependencies {\n  implementation 'g:a:1.2.3'\n  api \"g:b:$v\"\n}\n", "Maven g:a@1.2.3:2, Maven g:b@:3", ""},
		{"package.json", "{\"name\": \"m\", \"version\": \"1.0.0\", \"dependencies\": {\n\"a\": \"1.2.3\",\n\"b\": \"1.2\"}}", "npm a@1.2.3:2, npm b@:3", "npm m@1.0.0:1"},
		{"pyproject.toml", "[project]\nname = \"m\"\nversion = \"1.0\"\ndependencies = [\"a==1.2.3\", \"b==1.*\"]\n", "PyPI a@1.2.3:4, PyPI b@:4", "PyPI m@1.0:2"},
		{"setup.cfg", "[metadata]\nname = m\n\n[options]\ninstall_requires =\n  a>=1\n", "PyPI a@:6", "PyPI m@:2"},
		{"Cargo.toml", "[package]\nname = \"m\"\nversion.workspace = true\n[dependencies]\na = \"1.2.3\"\n", "crates.io a@:5", "crates.io m@:2"},
		{"m.gemspec", "Gem::Specification.new do |s|\n  s.name = 'm'\n  s.add_dependency 'a', '~> 1.2'\nend\n", "RubyGems a@:3", "RubyGems m@:2"},
		{"composer.json", `{"name": "v/m", "require": {"php": "8.1.0"}}`, "", "Packagist v/m@:1"},
	} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			r, err := Read(t.Context(), treeOf(map[string]string{c.file: text}), c.file)
			if err != nil || describe(r.Packages) != c.uses || describe(r.Provides) != c.provides {
				t.Errorf("%s: got %q and %q, %v; want %q and %q", c.file, describe(r.Packages), describe(r.Provides), err, c.uses, c.provides)
			}
			if strings.Contains(c.uses, "@:") && !strings.Contains(r.Unresolved, "no exact version") {
				t.Errorf("%s: an unpinned requirement went unsaid", c.file)
			}
		}
	}
}

func TestDamagedFileIsAnError(t *testing.T) {
	names := []string{"package-lock.json", "package.json", "pyproject.toml", "Cargo.toml", "m.csproj", "requirements.txt"}
	for name := range lockfiles {
		names = append(names, name)
	}
	for _, name := range names {
		if _, err := Read(t.Context(), treeOf(map[string]string{name: "{{ not <a [lockfile\n"}), name); err == nil {
			t.Errorf("%s: garbage was read without complaint", name)
		}
	}
}

func TestOverwhelmingFilesAreRefused(t *testing.T) {
	var even, odd string
	for i := 0; i < 60; i += 2 {
		even += fmt.Sprintf("<p%d>${p%d}${p%[2]d}</p%[1]d>", i, i+1)
		odd += fmt.Sprintf("<p%d>${p%d}${p%[2]d}</p%[1]d>", i+1, i+2)
	}
	const parent = "<groupId>g</groupId><artifactId>p</artifactId><version>1</version>"
	tree := treeOf(map[string]string{
		"Cargo.lock":       "a = " + strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"uv.lock":          "a" + strings.Repeat(".a", 100) + " = 1",
		"requirements.txt": "-r more.txt", "more.txt": strings.Repeat("a\\\n", 2*maxContinued),
		"pom.xml":       "<project>" + parent + "<packaging>pom</packaging><properties>" + odd + "</properties></project>",
		"child/pom.xml": "<project><parent>" + parent + "</parent><properties>" + even + "</properties></project>",
	})
	for file, want := range map[string]string{"Cargo.lock": "nests", "uv.lock": "nests", "requirements.txt": "continued", "child/pom.xml": "expand"} {
		if _, err := Read(t.Context(), tree, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
}

type panicking struct{}

func (panicking) Open(string) (fs.File, error) { panic("out of range") }

func TestPanicIsAnError(t *testing.T) {
	if _, err := Read(t.Context(), panicking{}, "go.mod"); err == nil {
		t.Error("no error")
	}
}

func TestFilesReferToEachOther(t *testing.T) {
	tree := treeOf(map[string]string{
		"yarn.lock": "", "web/package.json": `{"dependencies": {"a": "^1"}}`,
		"go.mod":           "module m\ngo 1.16\nrequire x.test/a v1.0.0\n",
		"go.sum":           "x.test/a v0.9.0 h1:a=\nx.test/b v1.9.0 h1:a=\nx.test/b v1.10.0 h1:a=\n",
		"requirements.txt": "-r base.txt\n", "base.txt": "\na==1.0\n",
		"gone/requirements.txt": "-r ../../outside.txt\na==1.0\n",
	})
	for file, want := range map[string]string{
		"web/package.json":      "",
		"go.mod":                "Go x.test/a@1.0.0:3, Go x.test/b@1.10.0:3",
		"requirements.txt":      "PyPI a@1.0:2",
		"gone/requirements.txt": "PyPI a@1.0:2",
	} {
		r, err := Read(t.Context(), tree, file)
		if got := describe(r.Packages); err != nil || got != want || (r.Unresolved != "") != strings.HasPrefix(file, "gone") {
			t.Errorf("%s: got %q, %q, %v; want %q", file, got, r.Unresolved, err, want)
		}
	}
}

func TestCompareAndNormalize(t *testing.T) {
	for _, c := range [][3]string{{NPM, "1.9.0", "1.10.0"}, {PyPI, "1.0rc1", "1.0"}, {Maven, "2.0-beta9", "2.0"}, {Go, "v0.0.0-2020-a", "0.1.0"}} {
		if order, err := Compare(c[0], c[1], c[2]); err != nil || order >= 0 {
			t.Errorf("%v: got %d, %v", c, order, err)
		}
	}
	if _, err := Compare(NPM, "", "1.0.0"); err == nil {
		t.Error("an empty version was ordered")
	}
	if got := Normalize(PyPI, "Zope._Interface"); got != "zope-interface" {
		t.Errorf("got %q", got)
	}
}
