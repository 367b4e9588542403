package rules

import "testing"

func TestBuiltinExamples(t *testing.T) {
	all, err := builtin()
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range all {
		t.Run(r.ID, func(t *testing.T) {
			if err := r.checkExamples(); err != nil {
				t.Error(err)
			}
		})
	}
}
