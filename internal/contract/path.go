package contract

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	fingerprintPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@+-]*$`)
	agentPattern       = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	devicePattern      = regexp.MustCompile(`(?i)^(con|prn|aux|nul|clock\$|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)`)
)

// IsFingerprint reports whether s may be a fingerprint.
func IsFingerprint(s string) bool { return fingerprintPattern.MatchString(s) }

// IsAgentID reports whether s may name an agent, and so a folder on any system.
func IsAgentID(s string) bool { return agentPattern.MatchString(s) && !devicePattern.MatchString(s) }

// IsPath reports whether p may stand as a path in the ledger or the findings.
func IsPath(p string) bool {
	if p == "" || p[0] == '~' || !utf8.ValidString(p) || !trimmed(p) || strings.ContainsFunc(p, forbidden) {
		return false
	}
	for segment := range strings.SplitSeq(p, "/") {
		if segment == "" || strings.HasSuffix(segment, ".") || strings.HasSuffix(segment, " ") || devicePattern.MatchString(segment) {
			return false
		}
	}
	return true
}

func forbidden(r rune) bool { return r == '\\' || r == ':' || hidden(r) }

// EncodePath gives the form of a repository's path in the ledger and the findings. A legal path stays
// as it is. In any other, the offending characters and "%" are percent-encoded. No two paths share a
// form: a legal name that spells another path's form, such as "%61ux.go", is encoded too.
//
// Empty, "." and ".." segments, which no repository holds, are kept, so that validation refuses them.
func EncodePath(p string) string {
	if IsPath(p) && !spellsAnother(p) {
		return p
	}
	return escapePath(p)
}

func spellsAnother(p string) bool {
	other, err := url.PathUnescape(p)
	return err == nil && other != p && EncodePath(other) == p
}

// DecodePath gives the true path for one that the metadata's mapping lists, and any other unchanged.
// It also restores bytes that are not UTF-8, which the mapping's values cannot hold.
func (m *Metadata) DecodePath(p string) string {
	if _, ok := m.PathMapping[p]; ok {
		if decoded, err := url.PathUnescape(p); err == nil {
			return decoded
		}
	}
	return p
}

func escapePath(p string) string {
	segments := strings.Split(p, "/")
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			segments[i] = escapeSegment(segment, i == 0, i == len(segments)-1)
		}
	}
	return strings.Join(segments, "/")
}

func escapeSegment(s string, first, last bool) string {
	var b strings.Builder
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case forbidden(r), r == '%', r == utf8.RuneError && size == 1,
			i == 0 && (devicePattern.MatchString(s) || first && (r == '~' || blank(r))),
			i+size == len(s) && (r == '.' || r == ' ' || last && blank(r)):
			percent(&b, s[i:i+size])
		default:
			b.WriteRune(r)
		}
		i += size
	}
	return b.String()
}
