package snapshot

import (
	"math/bits"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// trigrams is a Bloom filter of a file's three-byte sequences, blind to ASCII case. At about one bit
// for each byte of text it is a fifth full, so a literal of six bytes rules out nearly every file.
type trigrams []uint64

func (s *Snapshot) buildIndex() []trigrams {
	index := make([]trigrams, len(s.contents))
	parallel(len(index), func(i int) { index[i] = newTrigrams(s.contents[i].text) })
	return index
}

func newTrigrams(text string) trigrams {
	t := make(trigrams, 1<<bits.Len(uint(len(text)/96|3)))
	var gram uint32
	for i := range len(text) {
		gram = gram<<8 | uint32(text[i])
		word, bit := t.slot(gram)
		t[word] |= bit
	}
	return t
}

// slot places the low three bytes of gram.
func (t trigrams) slot(gram uint32) (word int, bit uint64) {
	h := uint64(gram&0xffffff|0x202020) * 0x9e3779b97f4a7c15
	return int(h>>40) & (len(t) - 1), 1 << (h >> 34 & 63)
}

func (t trigrams) mayHold(literal string) bool {
	var gram uint32
	for i := range len(literal) {
		gram = gram<<8 | uint32(literal[i])
		if word, bit := t.slot(gram); i >= 2 && t[word]&bit == 0 {
			return false
		}
	}
	return true
}

// needle is text that a match contains. If fold is set it is lower-case ASCII, found in any case.
type needle struct {
	text string
	fold bool
}

// anyOf holds needles of which every match contains at least one.
type anyOf []needle

// required returns conditions that every match of re meets, the most selective first.
func required(re *syntax.Regexp) []anyOf {
	var all []anyOf
	switch re.Op {
	case syntax.OpLiteral:
		all = literalNeedles(string(re.Rune), re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			all = append(all, required(sub)...)
		}
	case syntax.OpAlternate:
		var either anyOf
		for _, sub := range re.Sub {
			branch := required(sub)
			if len(branch) == 0 {
				return nil
			}
			either = append(either, branch[0]...)
		}
		return []anyOf{either}
	}
	slices.SortStableFunc(all, func(a, b anyOf) int { return b.shortest() - a.shortest() })
	return all
}

// literalNeedles keeps only the ASCII runs of a literal that ignores case. The price is that the
// Kelvin sign and the long s, which Unicode folds to k and s, are not found as those letters.
func literalNeedles(text string, fold bool) []anyOf {
	if !fold {
		return []anyOf{{{text: text}}}
	}
	var all []anyOf
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		all = append(all, anyOf{{strings.ToLower(run), true}})
	}
	return all
}

func (a anyOf) shortest() int {
	return len(slices.MinFunc(a, func(x, y needle) int { return len(x.text) - len(y.text) }).text)
}

// index returns the first offset of the needle in text, or -1.
func (n needle) index(text string) int {
	if !n.fold {
		return strings.Index(text, n.text)
	}
	// Hop between the two cases of the needle's rarest byte, which IndexByte finds a vector at a time.
	const byFrequency = " etarinoscldupmf_hg()bv.,ywx=kqjz"
	at, rarity := 0, -1
	for i := range len(n.text) {
		if r := int(uint8(strings.IndexByte(byFrequency, n.text[i]))); r > rarity {
			at, rarity = i, r
		}
	}
	cases := [2]byte{n.text[at], strings.ToUpper(n.text[at : at+1])[0]}
	const window = 2048 // bounds the look-ahead for a case that the text lacks
	for base, last := 0, len(text)-len(n.text); base <= last; base += window {
		end, first := min(base+window, last+1), -1
		for _, b := range cases {
			for start := base; start < end; start++ {
				skip := strings.IndexByte(text[start+at:end+at], b)
				if skip < 0 {
					break
				}
				if start += skip; strings.EqualFold(text[start:start+len(n.text)], n.text) {
					first, end = start, start
				}
			}
		}
		if first >= 0 {
			return first
		}
	}
	return -1
}
