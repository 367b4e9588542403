package playbook

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	// stemLength makes "authorise" and "authorization" one word.
	stemLength = 6
	// headingWeight is what a word in a class's name or summary counts, against one in its text.
	headingWeight = 3
	// leastFit is about one telling word in a heading. A class must also score half of the best.
	leastFit = 6
	// accessControl bears on nearly every question, and is asked about in words that all classes use.
	accessControl = generalClassFile + "#Access control"
)

// Fitting returns the references of access control, and of at most n other classes whose words best
// match the text. A word counts for more the fewer classes use it.
func Fitting(text string, n int) []string {
	classes := Classes()
	headings, bodies := make([]map[string]bool, len(classes)), make([]map[string]bool, len(classes))
	uses := map[string]float64{}
	for i, class := range classes {
		heading := class.Name + " " + class.Summary
		headings[i], bodies[i] = stems(heading), stems(heading+" "+class.Text)
		for stem := range bodies[i] {
			uses[stem]++
		}
	}
	var refs []string
	scores, best := map[string]int{}, 0
	for stem := range stems(text) {
		for i, class := range classes {
			if !bodies[i][stem] {
				continue
			}
			rarity := int(math.Round(math.Log(float64(len(classes)) / uses[stem])))
			if headings[i][stem] {
				rarity *= headingWeight
			}
			scores[class.Ref] += rarity
			best = max(best, scores[class.Ref])
		}
	}
	for _, class := range classes {
		if scores[class.Ref] >= max(leastFit, best/2) && class.Ref != accessControl {
			refs = append(refs, class.Ref)
		}
	}
	slices.SortStableFunc(refs, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return append(refs[:min(n, len(refs))], accessControl)
}

func stems(text string) map[string]bool {
	found := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if word = strings.TrimSuffix(word, "s"); len(word) > 1 {
			found[word[:min(len(word), stemLength)]] = true
		}
	}
	return found
}
