package snapshot

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestSearchAgreesWithAPlainScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"get", "getAll", "GET", "É", "é", "token", "(", " ", " ", "\n", "x1", "_", strings.Repeat(".", 700)}
	files := map[string]string{}
	for i := range 100 {
		for range random.IntN(60) {
			files[fmt.Sprintf("f%03d", i)] += words[random.IntN(len(words))]
		}
	}
	s := of(files)
	isSource := func(f File) bool { return f.Kind == KindSource } // a blank file is not
	sourceFirst := slices.Concat(slices.DeleteFunc(slices.Clone(s.Files), func(f File) bool { return !isSource(f) }), slices.DeleteFunc(slices.Clone(s.Files), isSource))
	for _, pattern := range []string{"get", "getAll", "e", "étoken", "get|getAll", `get\w*\(`, `^x\d`, "^$", "(token|x1)+ ?GET", "(get)?token$", "[_(]"} {
		for _, q := range []Query{{}, {IgnoreCase: true}, {Word: true}, {IgnoreCase: true, Word: true}} {
			q.Pattern, q.Regex = pattern, pattern != regexp.QuoteMeta(pattern)
			expr := pattern
			if q.Word {
				if !strings.Contains("get|getAll", pattern) {
					continue
				}
				expr = `\b(?:` + expr + `)\b`
			}
			if q.IgnoreCase {
				expr = "(?i)" + expr
			}
			re := regexp.MustCompile(expr)
			var want, got []string
			for _, f := range sourceFirst {
				for n := 1; n <= f.Lines; n++ {
					if line, _ := s.Line(f.Path, n); re.MatchString(line) {
						want = append(want, fmt.Sprint(f.Path, ":", n))
					}
				}
			}
			found, err := s.Search(t.Context(), q, 1000)
			must(t, err)
			for _, m := range found.Matches {
				got = append(got, fmt.Sprint(m.Path, ":", m.Line))
			}
			equal(t, fmt.Sprint(q), got, want)
			equal(t, "total", found.Total, len(want))
		}
	}
}

func TestSearchOrderLimitAndDigest(t *testing.T) {
	search := func(code string, limit int) Found {
		s := of(map[string]string{"a_test.go": "run(0)\n", "notes.md": "run(9)\n", "z.go": code})
		found, err := s.Search(t.Context(), Query{Pattern: "run(", Glob: "*.go"}, limit)
		must(t, err)
		return found
	}
	before := search("run(1)\nrun(2)\n", 1)
	equal(t, "first", before, Found{[]Match{{"z.go", 1, "run(1)"}}, 3, before.Digest})
	equal(t, "digest after a move", search("\nrun(2)\n\nrun(1)\n", 0).Digest, before.Digest)
	if search("run(1)\nrun(2)\nrun(2)\n", 1).Digest == before.Digest {
		t.Error("a new caller left the digest unchanged")
	}
	pad := strings.Repeat("é", 5000)
	if text := search(pad+"run("+pad, 1).Matches[0].Text; len(text) > 300 || !strings.Contains(text, "run(") {
		t.Errorf("clipped to %q", text)
	}
}

func TestSymbols(t *testing.T) {
	for path, c := range map[string][2]string{
		"a.go":   {"package a\ntype S[T any] struct{}\n//line x:90\nfunc (s *S[T]) Run() {\n}\n", "S 2-2, S.Run 4-5"},
		"a.py":   {"class A:\n    async def run(\n        self,\n    ):\n        '''\ndef no():\n'''\n        x()\n\ndef b(): pass\n", "A 1-8, A.run 2-8, b 10-10"},
		"a.ts":   {"export class A {\n  async run(x: T): Promise<R> {\n    if (x) { f('}') }\n  }\n}\nexport const b = async (r) => {\n  go(() => {\n  })\n}\nit('x', () => {\n})\n", "A 1-5, A.run 2-4, b 6-9"},
		"A.java": {"public class A {\n  @Get(\"/\")\n  public List<T> run(int a)\n      throws E {\n    call(a);\n  }\n}\n", "A 1-7, A.run 3-6"},
		"a.cs":   {"class A\n{\n  public int Run()\n  {\n  }\n  int B() => 1;\n}\n", "A 1-7, A.Run 3-5, A.B 6-6"},
		"a.cpp":  {"int proto(void);\nstatic char *\nparse(int a)\n{\n}\nvoid A::run() const {\n}\n", "parse 3-5, A.run 6-7"},
		"a.rb":   {"class A < B\n  def self.ok?\n    x\n  rescue\n    y\n  end\nend\n", "A 1-7, A.ok? 2-6"},
		"a.php":  {"<?php\nclass A {\n  public static function run() {\n  }\n}\n", "A 2-5, A.run 3-4"},
		"a.rs":   {"impl<'a> T for A<'a> {\n  pub(crate) fn run(&self) {\n  }\n}\n", "A 1-4, A.run 2-3"},
		"a.kt":   {"data class A(val x: Int) {\n  suspend fun run() {\n  }\n}\nfun String.b() = 1\n", "A 1-4, A.run 2-3, b 5-5"},
	} {
		var got []string
		for _, s := range of(map[string]string{path: c[0]}).Symbols(path) {
			got = append(got, fmt.Sprintf("%s %d-%d", s.Name, s.Line, s.EndLine))
		}
		equal(t, path, strings.Join(got, ", "), c[1])
	}
}

func TestDefinitionsAndEnclosing(t *testing.T) {
	s := of(map[string]string{"a.py": "class A:\n  def run(s):\n    x\nrun()\n", "b.go": "package b\nfunc run() {}\n", "broken.go": "run {"})
	method, function := Match{"a.py", 2, "  def run(s):"}, Match{"b.go", 2, "func run() {}"}
	equal(t, "run", s.Definitions(t.Context(), "run"), []Match{method, function})
	equal(t, "A.run", s.Definitions(t.Context(), "A::run"), []Match{method})
	equal(t, "enclosing", []string{s.Enclosing("a.py", 3), s.Enclosing("a.py", 4)}, []string{"A.run", ""})
}

func BenchmarkSearch50000Files(b *testing.B) {
	files := map[string]string{}
	for i := range 50_000 {
		files[fmt.Sprintf("p%d/f%d.go", i%500, i)] = strings.Repeat(fmt.Sprintf("\tvalue, err := handle%d(ctx, request)\n", i), 150)
	}
	s := of(files)
	s.index()
	for b.Loop() {
		if found, err := s.Search(b.Context(), Query{Pattern: `HANDLE4242\(`, Regex: true, IgnoreCase: true}, 50); err != nil || found.Total != 150 {
			b.Fatal(found.Total, err)
		}
	}
}
