package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

//go:embed static templates
var files embed.FS

// contentPolicy allows the dashboard's own stylesheet, script and icon, and nothing inline.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// unreorder shows the characters with which a repository could make its text read in another order.
var unreorder = strings.NewReplacer("\u202a", "\ufffd", "\u202b", "\ufffd", "\u202c", "\ufffd", "\u202d", "\ufffd", "\u202e", "\ufffd",
	"\u2066", "\ufffd", "\u2067", "\ufffd", "\u2068", "\ufffd", "\u2069", "\ufffd")

// parsePages pairs each file of templates/pages with the layout and the shared parts.
func parsePages() map[string]*template.Template {
	assets := map[string]string{}
	for _, name := range glob("static/*") {
		data, _ := files.ReadFile(name) // embedded
		assets[path.Base(name)] = fmt.Sprintf("/%s?v=%.6x", name, sha256.Sum256(data))
	}
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"asset":  func(name string) string { return assets[name] },
		"number": number, "counted": counted, "money": money, "span": span, "relative": relative, "words": words, "capital": capital,
		"short": shortCommit, "clip": contract.Clip, "join": strings.Join, "lower": strings.ToLower, "gauge": gauge, "labelled": labelled,
		"took":    func(from, to moment) string { return span(to.UTC().Sub(from.UTC())) },
		"mark":    func(class, label string) mark { return mark{class, label} },
		"runMark": runMark, "cellMark": cellMark, "domainMark": domainMark, "agentMark": agentMark, "phaseName": phaseName,
		"spoken": spoken, "odd": func(index int) bool { return index%2 == 1 }, "indented": indented, "ordinal": func(index int) int { return index + 1 },
		"sweepMark": sweepMark, "outcomeMark": outcomeMark, "outcomeSlices": outcomeSlices,
		"findingMark": findingMark, "sourceLink": sourceLink, "limits": limitsOf, "coverageSlices": coverageSlices, "severities": gravestFirst,
		"percent": func(part, whole any) string { return gauge(part, whole).Label },
		"whole":   func(n float64) string { return number(int(n)) },
		"list":    func(items ...string) []string { return items },
	}).ParseFS(files, "templates/*.html"))
	pages := map[string]*template.Template{}
	for _, name := range glob("templates/pages/*.html") {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

func glob(pattern string) []string {
	names, _ := fs.Glob(files, pattern) // fails only for a bad pattern
	return names
}

// render writes the whole page or none of it.
func (s *site) render(w http.ResponseWriter, status int, f frame) {
	var body bytes.Buffer
	if err := s.pages[f.Template].ExecuteTemplate(&body, "document", f); err != nil {
		s.fleet.Logger.Error("a page cannot be drawn", "page", f.Template, "error", err)
		http.Error(w, "This page cannot be drawn. The coordinator's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(unreorder.Replace(body.String()))) // the browser has gone
}

// serveAsset lets browsers keep a file, whose address changes with its content.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("name")
	data, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
