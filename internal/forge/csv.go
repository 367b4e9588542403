package forge

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/auditfleet/auditfleet/internal/config"
)

const (
	separators = ",;\t|"
	// titleRows is how far down the header may lie, not counting empty rows.
	titleRows = 20
	// maxBadRows is a screenful of errors.
	maxBadRows = 20
)

// headings maps a column's heading, in lower case and letters only, to its meaning.
var headings = map[string]string{
	"url": "url", "repourl": "url", "repositoryurl": "url", "cloneurl": "url", "giturl": "url",
	"name": "name", "reponame": "name", "repositoryname": "name",
	"repo": "repository", "repository": "repository", // the URL, or else the name
	"team": "team", "teamname": "team", "branch": "branch", "defaultbranch": "branch",
	"topics": "topics", "topic": "topics",
}

var (
	sepLine = regexp.MustCompile(`(?i)^"?sep=(.)"?[,;\t]*\n`)
	// A # alone heads a column of row numbers, and #1 is one of them.
	commentStart = regexp.MustCompile(`^#\D`)
)

type row struct {
	line  int
	cells []string
}

// columns gives the place of each meaning in a row.
type columns map[string]int

// ReadCSV reads a list of repositories. If some rows are bad, it returns the
// others together with an error that names the lines.
func ReadCSV(file string) ([]Repo, error) {
	text, err := config.ReadText(file)
	if err != nil {
		return nil, err
	}
	candidates := separators
	if m := sepLine.FindStringSubmatch(text); m != nil {
		text, candidates = text[len(m[0])-1:], m[1]
	}
	list := csvList{file: file}
	rows, err := list.rows(text, list.separator(text, candidates), -1)
	if err != nil {
		return nil, err
	}
	if rows, err = list.takeHeader(rows); err != nil {
		return nil, err
	}
	return list.repos(rows)
}

type csvList struct {
	file    string
	header  []string
	columns columns
}

func (l *csvList) fault(line int, format string, args ...any) error {
	return &config.Error{File: l.file, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// rows returns up to limit rows, trimmed, leaving out empty ones and comments.
func (l *csvList) rows(text string, separator rune, limit int) ([]row, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	var rows []row
	for len(rows) != limit {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return rows, l.fault(e.StartLine, "%v: put the cell in quotes, and double each quote inside it", e.Err)
		} else if err != nil {
			return rows, l.fault(1, "%v", err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) })
		}
		comment := commentStart.MatchString(cells[0])
		if line, _ := r.FieldPos(0); cmp.Or(cells...) != "" && !comment {
			rows = append(rows, row{line, cells})
		}
	}
	return rows, nil
}

// separator picks the one that shows the most headings, and then the most cells.
func (l *csvList) separator(text, candidates string) rune {
	best, mostKnown, mostCells := []rune(candidates)[0], 0, 0
	for _, candidate := range candidates {
		rows, _ := l.rows(text, candidate, titleRows) // a wrong separator may well misread quotes
		known, cells := 0, 0
		for _, r := range rows {
			found, _ := readHeader(r.cells)
			known, cells = max(known, len(found)), max(cells, len(r.cells))
		}
		if cmp.Or(cmp.Compare(known, mostKnown), cmp.Compare(cells, mostCells)) > 0 {
			best, mostKnown, mostCells = candidate, known, cells
		}
	}
	return best
}

// readHeader returns no columns for a row that is not a header, and names a meaning that two columns have.
func readHeader(cells []string) (found columns, twice string) {
	found = columns{}
	for i, cell := range cells {
		letters := strings.Join(strings.FieldsFunc(strings.ToLower(cell), func(c rune) bool { return strings.ContainsRune(" _-\u00a0\n", c) }), "")
		if meaning := headings[letters]; found.has(meaning) {
			twice = meaning
		} else if meaning != "" {
			found[meaning] = i
		}
	}
	for _, meaning := range []string{"url", "name"} {
		if found.has("repository") && !found.has(meaning) {
			found[meaning] = found["repository"]
			delete(found, "repository")
		}
	}
	if !found.has("url") || slices.ContainsFunc(cells, looksLikeTarget) {
		return nil, ""
	}
	return found, twice
}

func (c columns) has(meaning string) bool {
	_, ok := c[meaning]
	return ok
}

var targetStart = regexp.MustCompile(`^([A-Za-z+]+://|[\w.-]+@[\w.-]+:|\.{0,2}[/\\])\S`)

func looksLikeTarget(cell string) bool { return targetStart.MatchString(cell) }

// takeHeader returns the rows below the header, which is the fullest one above
// the first repository. Without one, the list must be a single column.
func (l *csvList) takeHeader(rows []row) ([]row, error) {
	if len(rows) == 0 {
		return nil, l.fault(0, "the list is empty: it needs at least a header with the column url")
	}
	start := 0
	for i, r := range rows[:min(len(rows), titleRows)] {
		found, twice := readHeader(r.cells)
		if twice != "" {
			return nil, l.fault(r.line, "two columns could be the %s: rename one", twice)
		}
		if len(found) > len(l.columns) {
			l.header, l.columns, start = r.cells, found, i+1
		}
		if l.columns != nil && slices.ContainsFunc(r.cells, looksLikeTarget) {
			break
		}
	}
	if l.columns == nil {
		return rows, l.singleColumn(rows)
	}
	for _, r := range rows[:start] {
		if looksLikeTarget(l.cell(r, "url")) {
			return nil, l.fault(r.line, "this repository is above the header: move the header to the top")
		}
	}
	return rows[start:], nil
}

func (l *csvList) singleColumn(rows []row) error {
	at := slices.IndexFunc(rows[0].cells, func(cell string) bool { return cell != "" })
	for _, r := range rows {
		for i, cell := range r.cells {
			if cell != "" && i != at {
				return l.fault(rows[0].line, "no header has the column url, so it is unclear what each column holds: add one, such as url,name,team,branch")
			}
		}
	}
	l.header, l.columns = make([]string, at+1), columns{"url": at}
	return nil
}

func (l *csvList) cell(r row, meaning string) string {
	if i, ok := l.columns[meaning]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (l *csvList) repos(rows []row) ([]Repo, error) {
	var repos []Repo
	var faults []error
	for _, r := range rows {
		if slices.Equal(r.cells, l.header) { // two lists pasted together
			continue
		}
		repo, err := l.repo(r)
		if err == nil {
			repos = append(repos, repo)
		} else if len(faults) < maxBadRows {
			faults = append(faults, l.fault(r.line, "%v", err))
		}
	}
	return repos, errors.Join(faults...)
}

// repo's errors never repeat the URL, which may hold a secret.
func (l *csvList) repo(r row) (Repo, error) {
	if len(r.cells) > len(l.header) && cmp.Or(r.cells[len(l.header):]...) != "" {
		return Repo{}, errors.New("the row has more cells than the header: put a cell that holds the separator in quotes")
	}
	target, err := l.target(l.cell(r, "url"))
	if err != nil {
		return Repo{}, err
	}
	repo, err := plainRepo(target)
	if err != nil {
		return Repo{}, err
	}
	repo.Name, repo.Team, repo.Branch = cmp.Or(l.cell(r, "name"), repo.Name), l.cell(r, "team"), l.cell(r, "branch")
	if topics := l.cell(r, "topics"); topics != "" {
		repo.Topics = strings.FieldsFunc(topics, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(separators, c) })
	}
	if strings.ContainsFunc(repo.Name, unicode.IsControl) {
		return Repo{}, errors.New("the name holds a line break or a control character: remove it")
	}
	if !config.ValidBranch(repo.Branch) {
		return Repo{}, fmt.Errorf("%q is not the name of a branch", repo.Branch)
	}
	return repo, nil
}

func (l *csvList) target(cell string) (string, error) {
	switch {
	case cell == "":
		return "", errors.New("the row has no url")
	case config.HoldsCredential(cell):
		return "", errors.New("the URL holds a user, a password or a query: remove it, and use a git source with token_env")
	case config.IsRemote(cell) && !strings.ContainsFunc(cell, unicode.IsSpace):
		return cell, nil
	}
	folder, err := filepath.Abs(config.PathFrom(l.file, cell))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(folder); err != nil && (!looksLikeTarget(cell) || config.IsRemote(cell)) {
		return "", errors.New("the url is neither a git URL, such as https://github.com/acme/api, nor a folder")
	}
	return folder, nil
}
