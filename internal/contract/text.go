package contract

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// hidden reports whether r is a control, format, line-separating or default-ignorable character.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func visible(r rune) bool { return !unicode.IsSpace(r) && !hidden(r) }

func blank(r rune) bool { return unicode.IsSpace(r) || r == 0xFEFF }

func trimmed(s string) bool { return strings.TrimFunc(s, blank) == s }

// fit returns the longest prefix of s with at most n UTF-16 units.
func fit(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for i, r := range s {
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:i]
		}
	}
	return s
}

// Clip shortens s to at most n UTF-16 units, the last of them an ellipsis.
func Clip(s string, n int) string {
	if fit(s, n) == s {
		return s
	}
	return fit(s, n-1) + "…"
}

// IsText reports whether s is valid Unicode with at least one visible character.
func IsText(s string) bool { return utf8.ValidString(s) && strings.ContainsFunc(s, visible) }

// IsLedgerText reports whether s is text that is also trimmed and within MaxLedgerText.
func IsLedgerText(s string) bool { return IsText(s) && trimmed(s) && fit(s, MaxLedgerText) == s }

// IsRef reports whether s may be a canonical reference.
func IsRef(s string) bool {
	return IsLedgerText(s) && fit(s, MaxRef) == s && !strings.ContainsFunc(s, hidden) && norm.NFC.IsNormalString(s)
}

// LedgerText makes s legal in the ledger, and leaves legal text alone. It returns "" when nothing in s
// is visible.
func LedgerText(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !IsText(s) {
		return ""
	}
	return Clip(strings.TrimFunc(s, blank), MaxLedgerText)
}

// Ref makes s a legal canonical reference, and leaves a legal one alone. Line breaks and tabs become
// spaces, and other forbidden characters are percent-encoded, so that names differing in them stay
// apart. It returns "" when nothing in s is visible.
func Ref(s string) string {
	var b strings.Builder
	for _, r := range LedgerText(s) {
		switch {
		case !hidden(r):
			b.WriteRune(r)
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		default:
			percent(&b, string(r))
		}
	}
	return Clip(norm.NFC.String(b.String()), MaxRef)
}

func percent(b *strings.Builder, s string) {
	for i := range len(s) {
		fmt.Fprintf(b, "%%%02X", s[i])
	}
}

// Plain makes s safe as part of one line of a terminal or log. Line breaks and tabs become spaces.
// Other control, escape, bidirectional and invisible characters, and invalid bytes, become U+FFFD,
// but for the joiners and selectors that scripts and emoji need.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case !hidden(r), r == 0x200C, r == 0x200D, r == 0xFE0F:
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return utf8.RuneError
	}, s)
}

// Plural writes a count and a regular noun: "1 lead", "2 leads".
func Plural(n int, noun string) string {
	if stem, ok := strings.CutSuffix(noun, "ry"); ok && n != 1 {
		noun = stem + "ries"
	} else if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
