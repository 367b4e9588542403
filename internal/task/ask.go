package task

import (
	"regexp"
	"strconv"
)

// Ask is the role that answers one question about a repository.
const Ask Role = "ask"

// MaterialRecords lists what earlier audits decided.
const MaterialRecords = "earlier_records"

// maxAnswerBytes is several screens. More is an audit report, which this role does not write.
const maxAnswerBytes = 16 << 10

var placePattern = regexp.MustCompile(`([\w./@+-]+):(\d+)`)

// Reply is what the ask role submits.
type Reply struct {
	Answered  bool       `json:"answered" jsonschema:"false if you will not or cannot answer from this repository"`
	Text      string     `json:"answer" jsonschema:"the answer, in plain Markdown with the conclusion first; if not answered, why not"`
	Citations []Citation `json:"citations" jsonschema:"the lines that the answer rests on"`
	Unsettled []string   `json:"unsettled,omitempty" jsonschema:"facts that matter and that the source cannot give, each as a question"`
}

func (c *checker) reply(r *Reply) {
	if r.Answered && len(r.Citations) == 0 {
		c.fail("cite at least one line; to show that something is absent, cite the place where it would be")
	}
	if len(r.Text) > maxAnswerBytes {
		c.fail("the answer has %d bytes, and may have %d", len(r.Text), maxAnswerBytes)
	}
	c.citations("citations", r.Citations)
	for _, place := range placePattern.FindAllStringSubmatch(r.Text, -1) {
		line, _ := strconv.Atoi(place[2])
		file, isFile := c.snap.File(place[1])
		if isFile && (line < 1 || line > file.Lines || !c.saw(file.Path, line)) {
			c.fail("the answer points to %s, which is no line that you were shown", place[0])
		}
	}
	given := c.spec.Assignment.Question
	for _, material := range c.spec.Materials {
		given += "\n" + material.Text
	}
	c.advisories("the answer", r.Text, advisoryPattern.FindAllString(given, -1))
}
