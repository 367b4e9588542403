package snapshot

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns the file as valid UTF-8 with LF line ends and no byte order mark, numbered line for
// line like the file. UTF-16 with a mark is decoded; other bytes that are not UTF-8 become U+FFFD.
func (s *Snapshot) Text(path string) (string, bool) {
	i, ok := s.find(path)
	if !ok {
		return "", false
	}
	return s.contents[i].text, true
}

// Line returns line n of Text, counted from 1, without its line end.
func (s *Snapshot) Line(path string, n int) (string, bool) {
	i, ok := s.find(path)
	if !ok || n < 1 || n > s.Files[i].Lines {
		return "", false
	}
	c := &s.contents[i]
	starts := c.lineStarts.Load()
	if starts == nil {
		starts = new(lineStarts(c.text))
		c.lineStarts.Store(starts)
	}
	line, _, _ := strings.Cut(c.text[(*starts)[n-1]:], "\n")
	return line, true
}

func lineStarts(text string) []int32 {
	starts := make([]int32, 0, countLines(text))
	offset := 0
	for line := range strings.Lines(text) {
		starts = append(starts, int32(offset))
		offset += len(line)
	}
	return starts
}

// IsUTF16 reports whether data starts with a UTF-16 byte order mark.
func IsUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// ToText returns a file's bytes as Text does. In the usual case of UTF-8 with LF it copies nothing.
func ToText(data string) string {
	if !utf8.ValidString(data) {
		// These decoders replace what they cannot read, and so never fail.
		data, _, _ = transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		data = strings.ToValidUTF8(data, "\uFFFD") // after a UTF-8 mark, bytes pass through unchecked
	}
	return strings.ReplaceAll(strings.TrimPrefix(data, "\uFEFF"), "\r\n", "\n")
}

func countLines(text string) int {
	n := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		n++
	}
	return n
}

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
