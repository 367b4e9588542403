// Package report renders a run for people and for other tools, from the run alone.
//
// Each page is built once as a document of blocks, which a template turns into Markdown or HTML. All
// text passes through the template's escaping, so nothing from a repository or a model becomes markup.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Files renders the Markdown pages, report.html and findings.sarif, by file name.
func Files(run *contract.Run) (map[string][]byte, error) {
	v := newView(run)
	page, err := v.html()
	if err != nil {
		return nil, err
	}
	sarif, err := SARIF(run)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		contract.ReportFile:          []byte(v.report(briefFinding, briefLead).markdown()),
		contract.FindingsDetailFile:  []byte(v.findingsDetail().markdown()),
		contract.NeedsValidationFile: []byte(v.needsValidation().markdown()),
		contract.SummaryFile:         []byte(Summary(run)),
		contract.HTMLFile:            page,
		contract.SARIFFile:           sarif,
	}, nil
}

//go:embed report.html.tmpl
var htmlText string

var htmlTemplate = template.Must(template.New("page").Parse(htmlText))

// HTML renders report.html: the report with every record in full, in one file that loads nothing.
func HTML(run *contract.Run) ([]byte, error) { return newView(run).html() }

func (v *view) html() ([]byte, error) {
	var b bytes.Buffer
	if err := htmlTemplate.Execute(&b, v.report(v.fullFinding, fullLead)); err != nil {
		return nil, fmt.Errorf("rendering %s: %w", contract.HTMLFile, err)
	}
	return b.Bytes(), nil
}
