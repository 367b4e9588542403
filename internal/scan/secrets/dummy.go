package secrets

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	marker = "REDACTED"
	// Letters and digits are safe in every string syntax, URL and identifier, and are valid base64.
	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

// dummies hands out one dummy for each value. Callers ask in the order of the tree.
type dummies struct {
	byValue map[string]string
	taken   map[string]bool
	drawn   map[origin]int
}

type origin struct {
	path   string
	length int
}

func newDummies() *dummies {
	return &dummies{map[string]string{}, map[string]bool{}, map[origin]int{}}
}

// of returns the dummy for value, which is in the file at path.
func (d *dummies) of(value, path string) string {
	if dummy, ok := d.byValue[value]; ok {
		return dummy
	}
	length := len(value)
	if length%4 == 0 && length >= 12 {
		length = max(len(strings.TrimRight(value, "=")), length-2) // base64 keeps its padding, and so its decoded size
	}
	at := origin{path, length}
	dummy := ""
	// The marker gives way when too few characters follow it to tell the values apart. Values of one
	// or two characters can outnumber their dummies, and then share one.
	for attempt := 0; dummy == "" || d.taken[dummy] && attempt < 64; attempt++ {
		d.drawn[at]++
		dummy = draw(at, d.drawn[at], max(0, min(len(marker), length-1)-attempt/4))
	}
	d.taken[dummy] = true
	d.byValue[value] = dummy + value[length:]
	return d.byValue[value]
}

func draw(at origin, serial, markerLength int) string {
	random := rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %d %s", serial, at.length, at.path)))
	dummy := []byte(marker[:markerLength])
	for len(dummy) < at.length {
		dummy = append(dummy, alphabet[random.Uint64()%uint64(len(alphabet))])
	}
	return string(dummy)
}
