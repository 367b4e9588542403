package sim

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	// longString is the size from which a string is worth remembering.
	longString = 1 << 10
	// memory bounds the bytes of remembered strings.
	memory = 128 << 20
	// placeholder, then an index, stands for a lifted string. It begins with a
	// Unicode noncharacter.
	placeholder = "\uFDD0lifted:"
)

var (
	errNotJSON       = errors.New("the request body is not valid JSON")
	placeholderToken = regexp.MustCompile(`"` + placeholder + `\d+"`)
)

type digest = [sha256.Size]byte

// text is a decoded string and its hash.
type text struct {
	value string
	sum   digest
}

func newText(value string) text { return text{value, sha256.Sum256([]byte(value))} }

// lifter keeps the server cheap. Most of a request is long strings that
// earlier requests also held, so each is decoded and hashed only once, and
// only the small remainder is parsed.
type lifter struct {
	seed  maphash.Seed
	mu    sync.Mutex
	known map[uint64]text
	size  int
}

// document is a request whose long strings have been lifted out.
type document struct {
	root   gjson.Result
	lifted []text
}

func (l *lifter) parse(body []byte) (document, error) {
	var doc document
	var rest strings.Builder
	for {
		start := bytes.IndexByte(body, '"')
		if start < 0 {
			break
		}
		end := stringEnd(body, start)
		if end < 0 {
			return doc, errNotJSON
		}
		if end-start < longString {
			rest.Write(body[:end])
		} else {
			t, err := l.decode(body[start:end])
			if err != nil {
				return doc, errNotJSON
			}
			rest.Write(body[:start])
			rest.WriteString(`"` + placeholder + strconv.Itoa(len(doc.lifted)) + `"`)
			doc.lifted = append(doc.lifted, t)
		}
		body = body[end:]
	}
	rest.Write(body)
	if !gjson.Valid(rest.String()) {
		return doc, errNotJSON
	}
	doc.root = gjson.Parse(rest.String())
	return doc, nil
}

// stringEnd is the offset after the string that opens at start, or -1.
func stringEnd(body []byte, start int) int {
	for at := start + 1; ; at++ {
		n := bytes.IndexByte(body[at:], '"')
		if n < 0 {
			return -1
		}
		at += n
		slashes := 0
		for body[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1
		}
	}
}

func (l *lifter) decode(quoted []byte) (text, error) {
	key := maphash.Bytes(l.seed, quoted)
	l.mu.Lock()
	t, ok := l.known[key]
	l.mu.Unlock()
	if ok {
		return t, nil
	}
	var value string
	if err := json.Unmarshal(quoted, &value); err != nil {
		return t, err
	}
	t = newText(value)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size += len(value); l.size > memory {
		clear(l.known)
		l.size = len(value)
	}
	l.known[key] = t
	return t, nil
}

// text resolves a string of the document.
func (d document) text(s string) text {
	if index, ok := strings.CutPrefix(s, placeholder); ok {
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(d.lifted) {
			return d.lifted[i]
		}
	}
	return newText(s)
}

// json gives a value of the document as JSON, with its strings put back.
func (d document) json(value gjson.Result) string {
	if !strings.Contains(value.Raw, placeholder) {
		return value.Raw
	}
	return placeholderToken.ReplaceAllStringFunc(value.Raw, func(token string) string {
		return string(marshal(d.text(strings.Trim(token, `"`)).value))
	})
}
