package secrets

import (
	"math"
	"slices"
	"strings"
)

const prefixBytes = 8

// valueSet finds known values in one pass over a text, however many there are.
type valueSet struct {
	filter  [1 << 18]bool    // by a hash of a value's prefix
	lengths map[uint64][]int // by prefix, longest first
	origin  map[string]*hit
}

// newValueSet collects the strong values among the documents' hits, or returns nil if there is none.
func newValueSet(docs []*document) *valueSet {
	var v *valueSet
	for _, d := range docs {
		for _, h := range d.hits {
			values := []string{h.decoded}
			for _, s := range h.spans {
				values = append(values, d.text[s.start:s.end])
			}
			for _, value := range slices.DeleteFunc(values, func(value string) bool { return !isStrong(value) }) {
				if v == nil {
					v = &valueSet{lengths: map[uint64][]int{}, origin: map[string]*hit{}}
				}
				v.add(value, &h)
			}
		}
	}
	return v
}

func (v *valueSet) add(value string, origin *hit) {
	if v.origin[value] != nil {
		return
	}
	v.origin[value] = origin
	var prefix uint64
	for i := range prefixBytes {
		prefix = prefix<<8 | uint64(value[i])
	}
	v.filter[slot(prefix)] = true
	if at, found := slices.BinarySearchFunc(v.lengths[prefix], len(value), func(a, b int) int { return b - a }); !found {
		v.lengths[prefix] = slices.Insert(v.lengths[prefix], at, len(value))
	}
}

func slot(prefix uint64) uint64 { return prefix * 0x9e3779b97f4a7c15 >> 46 }

// find returns the copies in text. Neighbouring lines of one key make one hit.
func (v *valueSet) find(text string) []hit {
	const maxLineGap = 32
	var hits []hit
	var prefix uint64
	var last *hit
	end := 0
	for i := range len(text) {
		prefix = prefix<<8 | uint64(text[i])
		start := i + 1 - prefixBytes
		if !v.filter[slot(prefix)] || start < end {
			continue
		}
		for _, length := range v.lengths[prefix] {
			origin := v.origin[text[start:min(start+length, len(text))]]
			if origin == nil || start+length > len(text) {
				continue
			}
			if origin != last || len(origin.spans) == 1 || start-end > maxLineGap {
				hits = append(hits, hit{rule: origin.rule, description: origin.description})
			}
			last, end = origin, start+length
			hits[len(hits)-1].spans = append(hits[len(hits)-1].spans, span{start, end})
			break
		}
	}
	return hits
}

// isStrong reports whether a value is too particular to occur by chance. Words, names and anything
// shaped like a statement are not, so that calling code a password cannot blank it elsewhere.
func isStrong(value string) bool {
	if len(value) < 12 || strings.ContainsAny(value, " \t\r\n()[]{}<>;,'\"`") {
		return false
	}
	return entropy(value) >= 3.2 && (strings.ContainsAny(value, "0123456789") && changes(value) >= 4 || changes(value)*5 >= len(value)*2)
}

// changes counts the steps from one class of character to another. A capital followed by a small
// letter is how words begin, and does not count.
func changes(value string) int {
	class := func(b byte) byte {
		switch {
		case 'a' <= b && b <= 'z', b == '_', b == '-', b == '.':
			return 'a'
		case 'A' <= b && b <= 'Z':
			return 'A'
		case '0' <= b && b <= '9':
			return '0'
		}
		return '!'
	}
	n := 0
	for i := 1; i < len(value); i++ {
		if from, to := class(value[i-1]), class(value[i]); from != to && (from != 'A' || to != 'a') {
			n++
		}
	}
	return n
}

// entropy is Shannon's, in bits for each byte.
func entropy(value string) float64 {
	var counts [256]int
	for i := range len(value) {
		counts[value[i]]++
	}
	bits := 0.0
	for _, n := range counts {
		if p := float64(n) / float64(len(value)); n > 0 {
			bits -= p * math.Log2(p)
		}
	}
	return bits
}
