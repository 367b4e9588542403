package playbook

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	injectionRef = "ATTACK-CLASSES.md#Injection"
	tokensRef    = "WEB-PROTOCOL-AND-AUTH.md#JWT and signed tokens"
	cachesRef    = "WEB-PROTOCOL-AND-AUTH.md#Shared caches"
	webCoreRef   = "WEB-PROTOCOL-AND-AUTH.md#Core discipline"
	webMovesRef  = "WEB-PROTOCOL-AND-AUTH.md#Universal moves"
	webRulesRef  = "WEB-PROTOCOL-AND-AUTH.md#Validation rules"
)

// These names are part of coverage ids that users already have.
func TestFixedNames(t *testing.T) {
	general := []string{
		"Injection", "Access control", "Resource and file handling", "Cryptography and secrets",
		"Business logic", "Feature abuse and data leakage",
		"Chained vulnerabilities and trust boundaries", "Wildcard", "Obvious things",
	}
	classes := Classes()
	for i, name := range general {
		if want := "ATTACK-CLASSES.md#" + name; classes[i].Ref != want {
			t.Errorf("class %d is %q, want %q", i, classes[i].Ref, want)
		}
	}
	if extra := classes[len(general)]; extra.File == generalClassFile {
		t.Errorf("%q is a tenth general class", extra.Ref)
	}
	companions := []string{
		"AI-AND-LLM.md", "CLIENT-SIDE.md", "CLOUD-AND-DEPLOYMENT.md", "DATA-ISOLATION-AND-LIFECYCLE.md",
		"DESKTOP-MOBILE-AND-LOCAL-IPC.md", "MEMORY-SAFETY-AND-BINARY.md", "PROTOCOLS-RPC-AND-MESSAGING.md",
		"RESOURCE-EXHAUSTION-AND-AVAILABILITY.md", "SUPPLY-CHAIN-AND-RELEASE.md", "WEB-PROTOCOL-AND-AUTH.md",
	}
	if got := Companions(); !slices.Equal(got, companions) {
		t.Errorf("Companions() = %q, want %q", got, companions)
	}
}

func TestEveryCompanionClassHasItsSupport(t *testing.T) {
	classCount := map[string]int{}
	for _, class := range Classes()[9:] {
		classCount[class.File]++
		want := []string{class.File + "#Core discipline", class.File + "#Universal moves", class.File + "#Validation rules"}
		if got := Support(class.Ref); !slices.Equal(got, want) {
			t.Errorf("Support(%q) = %q, want %q", class.Ref, got, want)
		}
	}
	for _, file := range Companions() {
		if n := classCount[file]; n < 5 || n > 8 {
			t.Errorf("%s has %d classes, want 5 to 8", file, n)
		}
	}
	for _, ref := range []string{injectionRef, webCoreRef, "WEB-PROTOCOL-AND-AUTH.md#Unknown"} {
		if got := Support(ref); got != nil {
			t.Errorf("Support(%q) = %q, want nil", ref, got)
		}
	}
}

func TestBlocksAreUniqueAndWellFormed(t *testing.T) {
	seen := map[string]bool{}
	for _, b := range selectBlocks(func(Block) bool { return true }) {
		if seen[b.Ref] {
			t.Errorf("%q appears twice", b.Ref)
		}
		seen[b.Ref] = true
		if got, ok := Lookup(b.Ref); !ok || got != b {
			t.Errorf("Lookup(%q) does not return that block", b.Ref)
		}
		// The index separates names with semicolons.
		if strings.ContainsAny(b.Name, "#;\n") || b.Name != strings.TrimSpace(b.Name) {
			t.Errorf("%q cannot be used in a reference", b.Name)
		}
		if b.Summary == "" || len(b.Summary) > 80 || strings.Contains(b.Summary, "\n") {
			t.Errorf("%s: summary %q is not one short line", b.Ref, b.Summary)
		}
	}
	if _, ok := Lookup("Injection"); ok {
		t.Error("Lookup accepts a name without its file")
	}
}

// Every hunter pays for each word, and each class must say when to stop.
func TestBriefsAreCompleteAndShort(t *testing.T) {
	for _, b := range selectBlocks(func(Block) bool { return true }) {
		least, most, parts := 60, 120, []string(nil)
		switch {
		case b.File == generalClassFile:
			least, most, parts = 250, 400, []string{"Invariant:", "What refutes it:", "Smallest check:"}
		case b.isClass():
			least, most, parts = 90, 160, []string{"Refuted ", "Check:"}
		}
		if words := len(strings.Fields(b.Text)); words < least || words > most {
			t.Errorf("%s has %d words, want %d to %d", b.Ref, words, least, most)
		}
		for _, part := range parts {
			if !strings.Contains(b.Text, part) {
				t.Errorf("%s lacks %q", b.Ref, part)
			}
		}
	}
}

func TestIndexNamesEveryClassBriefly(t *testing.T) {
	index := Index()
	for _, class := range Classes() {
		_, entry, _ := strings.Cut(index, "\n"+class.File+": ")
		entry, _, _ = strings.Cut(entry, "\n\n")
		if !strings.Contains(entry, class.Name) {
			t.Errorf("the index does not list %s", class.Ref)
		}
	}
	const maxBytes = 4800 // about 1,200 tokens
	if len(index) > maxBytes {
		t.Errorf("the index has %d bytes, want at most %d", len(index), maxBytes)
	}
}

func TestRenderGivesEachBlockOnceInAFixedOrder(t *testing.T) {
	mixed := []string{tokensRef, webRulesRef, injectionRef, cachesRef, tokensRef, "TARGET.md#Own class"}
	tests := []struct {
		name string
		got  string
		want []string
	}{
		{"nothing", Render(nil), nil},
		{"general class", Render([]string{injectionRef}), []string{injectionRef}},
		{"support alone", Render([]string{webCoreRef}), []string{webCoreRef}},
		{"hunter", Render(mixed), []string{injectionRef, webCoreRef, cachesRef, tokensRef, webMovesRef, webRulesRef}},
		{"verifier", RenderValidation([]string{tokensRef, injectionRef}), []string{injectionRef, tokensRef, webRulesRef}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var headings []string
			for line := range strings.Lines(test.got) {
				if ref, ok := strings.CutPrefix(line, "## "); ok {
					headings = append(headings, strings.TrimSpace(ref))
				}
			}
			if !slices.Equal(headings, test.want) {
				t.Errorf("rendered %q, want %q", headings, test.want)
			}
			for _, ref := range test.want {
				if b, _ := Lookup(ref); strings.Count(test.got, b.Text) != 1 {
					t.Errorf("the text of %s does not appear exactly once", ref)
				}
			}
		})
	}
}

func TestDigestFollowsTheRenderedText(t *testing.T) {
	digest := Digest([]string{injectionRef, tokensRef})
	if Digest([]string{tokensRef, webCoreRef, injectionRef, tokensRef}) != digest {
		t.Error("the same text has two digests")
	}
	if Digest([]string{injectionRef, cachesRef}) == digest {
		t.Error("different texts share a digest")
	}
}

func TestClassFileParsesAlikeWithCRLF(t *testing.T) {
	const markdown = "# Title\n\n> boundary\n\n## One\n\n> summary\n\nFirst.\n\nSecond.\n"
	want := classFile{name: "F.md", summary: "boundary", blocks: []Block{
		{Ref: "F.md#One", File: "F.md", Name: "One", Summary: "summary", Text: "First.\n\nSecond."},
	}}
	for _, text := range []string{markdown, strings.ReplaceAll(markdown, "\n", "\r\n")} {
		if got := parseClassFile("F.md", text); !reflect.DeepEqual(got, want) {
			t.Errorf("parseClassFile(%q) = %+v, want %+v", text, got, want)
		}
	}
}
