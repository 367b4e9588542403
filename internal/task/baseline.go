package task

import "fmt"

// Baseline is one agent that is asked once to find every flaw: what an evaluation compares an audit with.
const Baseline Role = "baseline"

// Flaws is what the baseline submits. Nobody verifies them.
type Flaws struct {
	Flaws []Allegation `json:"flaws" jsonschema:"one for each separate mistake; may be empty"`
}

func (c *checker) flaws(f *Flaws) {
	for i, flaw := range f.Flaws {
		c.allegation(fmt.Sprintf("flaw %d", i+1), flaw, nil)
	}
}
