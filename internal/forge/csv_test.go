package forge

import (
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/auditfleet/auditfleet/internal/config"
)

const cleanList = "url,name,team,branch\nhttps://h.example/acme/a,Zoë,pay,1.10\ngit@h.example:acme/b.git,,,\n"

func TestSavedListsReadAlike(t *testing.T) {
	tabs := strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(cleanList)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	must(t, err)
	for name, text := range map[string]string{
		"clean": cleanList, "bom": "\uFEFF" + cleanList, "tabs": tabs, "utf-16": utf16,
		"semicolons": strings.ReplaceAll(cleanList, ",", ";"),
		"sep":        "sep=|\n" + strings.ReplaceAll(cleanList, ",", "|"),
		"spaces":     strings.ReplaceAll(cleanList, ",", " , "),
		"titles":     "Repositories; 2027,,,\nRepository,,,\n\n,,,\n" + cleanList + ",,,\n# done\n",
		"headings":   "#;Default Branch;Notes;TEAM;Repository;Clone URL\n1;1.10;\"a, b; c\nd\";pay;Zoë;https://h.example/acme/a\n2;;;;;git@h.example:acme/b.git\n",
	} {
		repos, err := ReadCSV(write(t, "list.csv", text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		equal(t, name, repos, []Repo{
			{ID: IDFor("https://h.example/acme/a"), Name: "Zoë", CloneURL: "https://h.example/acme/a", Host: Git, Team: "pay", Branch: "1.10"},
			{ID: IDFor("https://h.example/acme/b"), Name: "acme/b", CloneURL: "git@h.example:acme/b.git", Host: Git},
		})
	}
}

func TestListWithoutHeader(t *testing.T) {
	repos, err := ReadCSV(write(t, "list.txt", "https://h.example/acme/a\n\n./gone.git,\n"))
	must(t, err)
	equal(t, "names", names(repos), []string{"acme/a", "gone"})
}

func TestBadLists(t *testing.T) {
	for text, want := range map[string]struct {
		cause string
		kept  int
	}{
		"":                                         {"the list is empty", 0},
		"https://h.example/a,pay\n":                {":1: no header", 0},
		"url,URL\n":                                {":1: two columns", 0},
		"https://h.example/z,,,\n" + cleanList:     {":1: this repository is above", 0},
		cleanList + "\"open,\n":                    {":4: ", 0},
		cleanList + ",c,pay,\n":                    {":4: the row has no url", 2},
		cleanList + "acme/c\n":                     {":4: the url is neither", 2},
		cleanList + "Total: 2\n":                   {":4: the url is neither", 2},
		cleanList + "/c,a,b,c,d\n":                 {":4: the row has more cells", 2},
		cleanList + "/c,,,--upload-pack=x\n":       {"is not the name of a branch", 2},
		cleanList + "https://hidden@h.example/c\n": {":4: the URL holds", 2},
	} {
		repos, err := ReadCSV(write(t, "list.csv", text))
		if err == nil || !strings.Contains(err.Error(), want.cause) || strings.Contains(err.Error(), "hidden") || len(repos) != want.kept {
			t.Errorf("%q: got %d repositories and %v, want %v", text, len(repos), err, want)
		}
	}
}

func TestDocumentedList(t *testing.T) {
	page, err := config.ReadText("../../docs/configuration.md")
	must(t, err)
	repos, err := ReadCSV(write(t, "list.csv", regexp.MustCompile("(?s)```csv\n(.*?)```").FindStringSubmatch(page)[1]))
	must(t, err)
	equal(t, "names", names(repos), []string{"acme/pay-api", "ops/tooling"})
	equal(t, "link", repos[0].Link("c", "x", 1), "https://github.com/acme/pay-api/blob/c/x#L1")
}
